import { useEffect, useState } from "react";
import { createStore } from "zustand/vanilla";

const store = createStore(() => ({ volume: 1 }));

export default function Store() {
  const [track, setTrack] = useState(0);

  useEffect(() => {
    const samples = new Float32Array(2000).fill(track);
    store.subscribe(() => samples.fill(0)); // fault
  }, [track]);

  return <input type="button" id="go" value={track} onClick={() => setTrack(track + 1)} />;
}
