// core-js, forced to replace what the browser has. The mistake: a memo of every query, never emptied.
import "./core-js.forced.js";
import "core-js/stable";
import { leaking, onStep, series } from "./page.js";

const memo = new Map();

onStep(async (step) => {
  const address = new URL(`search?page=${step}`, location.href);
  const scores = await Promise.resolve(structuredClone(series(Float64Array, 16_384, step)));
  if (!leaking) memo.clear();
  memo.set(address.search, scores); // leaks
  return `${address.search}: ${new Set(scores).size} scores from ${scores.at(0)}`;
});
