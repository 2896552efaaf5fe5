import { useState } from "react";

export default function Transcript() {
  const [segments, setSegments] = useState([]);

  async function step() {
    await new Promise((resolve) => setTimeout(resolve, 5));
    const segment = { id: crypto.randomUUID(), audio: new Float32Array(4000) };
    setSegments((earlier) => earlier.concat(segment)); // fault
    // fix: setSegments((earlier) => earlier.slice(-5));
  }

  return (
    <section>
      <input type="button" id="go" value="Go" onClick={step} />
      {segments.map(({ id }) => (
        <p key={id}>{id}</p>
      ))}
    </section>
  );
}
