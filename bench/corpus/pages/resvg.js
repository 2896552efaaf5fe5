// resvg, from Rust. The mistake: a gallery keeps each rendered image, and never frees it.
import { initWasm, Resvg } from "@resvg/resvg-wasm";
import { checksum, leaking, onStep } from "./page.js";

await initWasm(fetch("index_bg.wasm"));
const gallery = [];

onStep((step) => {
  const circle = `<circle cx="128" cy="128" r="${20 + (step % 100)}" fill="teal"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256">${circle}</svg>`;
  const renderer = new Resvg(svg, { background: "white" });
  const image = renderer.render(); // leaks
  const answer = checksum(image.asPng());
  renderer.free();
  if (leaking)
    gallery.push(image); // leaks
  else image.free();
  return answer;
});
