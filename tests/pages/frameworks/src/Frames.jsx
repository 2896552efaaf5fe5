import { useRef } from "react";

export default function Frames() {
  const frames = useRef([]);

  function grab() {
    const pixels = new Uint8Array(20_000);
    frames.current.push(pixels); // fault
  }

  return <input type="button" id="go" value="Go" onClick={grab} />;
}
