import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

const QUERIES = ["a tab that grows", "linear memory", "a cache that fills"];
const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });

function Clock() {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setTimeout(() => setNow(Math.max(now + 1, Date.now())), 1000);
    return () => clearTimeout(timer);
  }, [now]);
  return <time>{new Date(now).toISOString()}</time>;
}

function App() {
  const [query, setQuery] = useState("");
  const [answer, setAnswer] = useState("");

  useEffect(() => {
    if (!query) return;
    worker.onmessage = ({ data }) => setAnswer(data);
    const timer = setTimeout(() => worker.postMessage({ query, settings: location.search }), 200);
    return () => clearTimeout(timer);
  }, [query]);

  const suggest = () => setQuery(QUERIES[(QUERIES.indexOf(query) + 1) % QUERIES.length]);
  return (
    <main>
      <input id="query" value={query} onChange={({ target }) => setQuery(target.value)} />
      <button type="button" id="suggest" onClick={suggest}>
        Suggest
      </button>
      <output>{answer}</output>
      <Clock />
    </main>
  );
}

createRoot(document.getElementById("root")).render(<App />);
