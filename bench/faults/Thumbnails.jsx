import { useRef, useState } from "react";

export default function Thumbnails() {
  const byPage = useRef(new Map());
  const [page, setPage] = useState(0);

  function step() {
    byPage.current.set(page, new ImageData(64, 64)); // fault
    // fix: byPage.current.delete(page - 3);
    setPage(page + 1);
  }

  return <input type="button" id="go" value="Go" onClick={step} />;
}
