// tiktoken, from Rust. The mistake: an encoder for each text, kept in a list and never freed.
import { init, Tiktoken } from "tiktoken/lite/init";
import { leaking, onStep } from "./page.js";

await init((imports) => WebAssembly.instantiateStreaming(fetch("tiktoken_bg.wasm"), imports));

// A small vocabulary keeps a step short: each byte, and each pair of letters.
const letters = [..."abcdefghijklmnopqrstuvwxyz"];
const bytes = Array.from({ length: 256 }, (_, code) => String.fromCharCode(code));
const tokens = [...bytes, ...letters.flatMap((first) => letters.map((second) => first + second))];
const ranks = tokens.map((token, rank) => `${btoa(token)} ${rank}`).join("\n");
const encoders = [];

onStep((step) => {
  const encoder = new Tiktoken(ranks, {}, "\\S+|\\s+"); // leaks
  const answer = encoder.encode(`a small page about memory ${step}`).join(" ");
  if (leaking)
    encoders.push(encoder); // leaks
  else encoder.free();
  return answer;
});
