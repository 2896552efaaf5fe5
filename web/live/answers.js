// What the live page says by itself, with no server: what a step leaves behind, and what a round of clicks showed.

import { read } from "./display.js";
import { byId, counted } from "./dom.js";

// Bytes by which the allocator's padding moves the same blocks.
const PADDING = 64;
const LEAST_RISES = 3;

/** @param {HandSample | undefined} sample @param {string} meter */
const amount = (sample, meter) => {
  const value = sample && read(sample, meter);
  return typeof value === "number" ? value : undefined;
};

/**
 * The ends of the steps after warm-up, which starts again after a click.
 * @param {HandSample[]} samples
 * @param {number} warmup
 */
function measured(samples, warmup) {
  const clicked = samples.findLast(({ click }) => click)?.step ?? -1;
  return samples.filter(
    ({ step, phase, click }) => phase === "step" && !click && step >= clicked + Math.max(1, warmup),
  );
}

/** @param {HandSample[]} samples @param {LiveConfig} live @param {number} [judged] the verdict's size for the leak */
export function showGrowth(samples, { trial, growing }, judged) {
  const lastStep = samples.findLastIndex(({ click }) => !click);
  const ends = measured(samples.slice(0, lastStep + 1), trial.warmup);
  const [first, last] = [ends[0], ends.at(-1)];
  const steps = last ? last.step - first.step : 0;
  /** @param {string} meter */
  const rate = (meter) => ((amount(last, meter) ?? Number.NaN) - (amount(first, meter) ?? Number.NaN)) / steps;
  const [figure, remark] = [byId("per-step"), byId("per-step-remark")];
  if (steps < 3 || Number.isNaN(rate("wasm_live"))) {
    figure.textContent = steps < 3 ? "not known yet" : "not measured";
    const needed = trial.warmup ? `${counted(trial.warmup, "step")} of warm-up, and three more` : "four steps";
    remark.textContent = steps < 3 ? `It needs ${needed}.` : "";
    byId("growth").replaceChildren();
    return;
  }
  // The allocator pads a block by 8 bytes or not, which moves the total a little by itself.
  const isLevel = rate("wasm_blocks") <= 0 && rate("wasm_live") < growing.wasm_live.floor;
  figure.textContent = `${ortmemUnits.size(judged ?? (isLevel ? 0 : Math.round(rate("wasm_live"))))} a step`;
  const others = Object.entries(growing)
    .filter(([meter]) => meter !== "wasm_live" && rate(meter) > 0)
    .map(([meter, { title, counts }]) => {
      return `${title} by ${counts ? ortmemUnits.count(rate(meter)) : ortmemUnits.size(rate(meter))}`;
    });
  const more = others.length ? ` Each step also raises ${others.join(", ")}.` : "";
  remark.textContent = `${judged ? "Over" : "The mean of"} ${ortmemUnits.count(steps)} steps after warm-up.${more}`;
  const base = amount(first, "wasm_live") ?? 0;
  ortmemCharts.growth(byId("growth"), {
    title: growing.wasm_live.title,
    counts: false,
    steps: ends.map(({ step }) => step + 1),
    gains: ends.map((end) => (amount(end, "wasm_live") ?? base) - base),
    isUnjudged: true,
  });
}

/** What the last click did. @param {HandSample[]} samples @param {number} held sessions that Create has made */
export function describeClick(samples, held) {
  const [before, now] = [samples.at(-2), samples.at(-1)];
  const [live, size] = [amount(now, "wasm_live"), amount(now, "wasm_size")];
  const holding = held ? ` ${held} session${held === 1 ? " is" : "s are"} still held.` : "";
  if (live === undefined || size === undefined) return `Live memory could not be read.${holding}`;
  const change = live - (amount(before, "wasm_live") ?? 0);
  const moved = `${change < 0 ? "gave back" : "took"} ${ortmemUnits.size(Math.abs(change))} of live memory.`;
  if (now?.phase !== "release") return `${now?.phase === "run" ? "Run" : "Create"} ${moved}${holding}`;
  const stays = ` Linear memory stays at ${ortmemUnits.size(size)} because it cannot shrink, and the free part is used again.`;
  return `Release ${moved}${stays}${holding || describeRounds(samples)}`;
}

/** How the round that has just ended compares with those before it. @param {HandSample[]} samples */
function describeRounds(samples) {
  const lastStep = samples.findLastIndex(({ click }) => !click);
  // A round ends when the buttons hold no session. The scenario may hold some of its own.
  let held = 0;
  const ends = samples.filter(({ click, phase, thrown }, index) => {
    if (click) held += Number(phase === "create" && !thrown) - Number(phase === "release");
    return click && phase === "release" && !held && index > lastStep;
  });
  /** @param {string} meter @param {number} index */
  const gain = (meter, index) => (amount(ends[index], meter) ?? 0) - (amount(ends[index - 1], meter) ?? 0);
  if (ends.length < 2)
    return " What stays after a first round includes ort-web's start-up. Whether it leaks shows only over several rounds, or with Run steps.";
  let rises = 0;
  for (let index = ends.length - 1; index > 0; index--) {
    if (gain("wasm_live", index) <= (gain("wasm_blocks", index) > 0 ? 0 : PADDING)) break;
    rises++;
  }
  if (!rises) return " Live memory ends no higher than after the round before.";
  const higher = ` Live memory ends ${ortmemUnits.size(gain("wasm_live", ends.length - 1))} higher than after the round before`;
  if (rises < LEAST_RISES) return `${higher}.`;
  return `${higher}, and has ended higher in each of the last ${rises} rounds, as it does with a leak.`;
}
