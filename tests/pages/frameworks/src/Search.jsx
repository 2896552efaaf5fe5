import { useEffect, useState } from "react";

export default function Search() {
  const [history, setHistory] = useState([]);
  const [watched, setWatched] = useState(0);

  useEffect(() => {
    const weights = new Array(400).fill(watched + 0.25);
    window.addEventListener("resize", () => console.log(weights.length));
  }, [watched]);

  function search() {
    const hits = Array.from({ length: 50 }, (_, rank) => ({ rank, score: Math.random() }));
    setHistory([...history, { number: history.length, hits }]); // fault
  }

  function searchAndWatch() {
    search();
    setWatched(watched + 1);
  }

  return (
    <main>
      <button type="button" id="go" onClick={search}>
        Search
      </button>
      <button type="button" id="watch" onClick={searchAndWatch}>
        Search and watch
      </button>
      <ul id="history">
        {history.map(({ number, hits }) => (
          <li key={number}>
            <b>{number}</b> {hits.length}
          </li>
        ))}
      </ul>
    </main>
  );
}
