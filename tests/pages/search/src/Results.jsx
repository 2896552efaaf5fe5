import { useEffect, useRef, useState } from "react";
import { has } from "./bugs.js";

const thumbnails = [];
const earlierLists = [];

function drawThumbnail(embedding) {
  const canvas = new OffscreenCanvas(256, 256);
  canvas.getContext("2d").fillRect(0, 0, 256 * embedding[0], 256);
  return canvas;
}

export function Results({ embedding }) {
  const list = useRef();
  const [download, setDownload] = useState();

  useEffect(() => {
    const canvas = drawThumbnail(embedding);
    if (has("canvas")) thumbnails.push(canvas);
    if (has("list")) earlierLists.push(list.current);
    const url = URL.createObjectURL(new Blob([new Uint8Array(512 * 1024)]));
    setDownload(url);
    return () => {
      if (!has("url")) URL.revokeObjectURL(url);
    };
  }, [embedding]);

  return (
    <section>
      <ul ref={list}>
        {[...embedding.keys()].slice(0, 50).map((index) => (
          <li key={index}>{embedding[index].toFixed(2)}</li>
        ))}
      </ul>
      {download && (
        <a id="done" href={download}>
          Download
        </a>
      )}
    </section>
  );
}
