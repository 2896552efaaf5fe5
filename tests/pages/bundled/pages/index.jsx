import { search } from "../src/search.js";

export default function Home() {
  return (
    <button type="button" id="search" onClick={search}>
      Search
    </button>
  );
}
