// The build writes compilers.js, which exports several copies of TypeScript.
import compilers from "./compilers.js";

const history = [];

document.querySelector("#go").addEventListener("click", () => {
  const { outputText } = compilers[0].transpileModule("const answer: number = 42;", {});
  history.push({ outputText, preview: new Uint8Array(65536) });
});
