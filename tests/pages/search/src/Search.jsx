import { useEffect, useState } from "react";
import { has } from "./bugs.js";
import { Results } from "./Results.jsx";

const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });

export function Search({ query }) {
  const [embedding, setEmbedding] = useState();

  useEffect(() => {
    worker.onmessage = ({ data }) => setEmbedding(data);
    worker.postMessage({ query });
    return () => {
      if (!has("dispose")) worker.postMessage({ dispose: true });
    };
  }, [query]);

  useEffect(() => {
    if (!embedding) return;
    const rerank = () => embedding.sort();
    window.addEventListener("rerank", rerank);
    return () => {
      if (!has("listener")) window.removeEventListener("rerank", rerank);
    };
  }, [embedding]);

  return embedding && <Results embedding={embedding} />;
}
