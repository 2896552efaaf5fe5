import { remember } from "../src/store.js";

export default function Home() {
  return (
    <button type="button" id="go" onClick={remember}>
      Go
    </button>
  );
}
