// What the live page says by itself, with no server: what a step leaves behind, and what a round of clicks showed.

import { read } from "./display.js";
import { byId } from "./dom.js";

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

/** @param {HandSample[]} samples @param {LiveConfig} live */
export function showGrowth(samples, { trial, growing }) {
  const ends = measured(samples, trial.warmup);
  const [first, last] = [ends[0], ends.at(-1)];
  const steps = last ? last.step - first.step : 0;
  /** @param {string} meter */
  const rate = (meter) => ((amount(last, meter) ?? Number.NaN) - (amount(first, meter) ?? Number.NaN)) / steps;
  const [figure, remark] = [byId("per-step"), byId("per-step-remark")];
  if (steps < 3 || Number.isNaN(rate("wasm_live"))) {
    figure.textContent = steps < 3 ? "not known yet" : "not measured";
    remark.textContent = steps < 3 ? `It needs ${trial.warmup} steps of warm-up, and three more.` : "";
    byId("growth").replaceChildren();
    return;
  }
  // The allocator pads a block by 8 bytes or not, which moves the total a little by itself.
  const isLevel = rate("wasm_blocks") <= 0 && rate("wasm_live") < growing.wasm_live.floor;
  figure.textContent = `${ortmemUnits.size(isLevel ? 0 : Math.round(rate("wasm_live")))} a step`;
  const others = Object.entries(growing)
    .filter(([meter]) => meter !== "wasm_live" && rate(meter) > 0)
    .map(([meter, { title, counts }]) => {
      return counts ? `${ortmemUnits.count(rate(meter))} ${title}` : `${ortmemUnits.size(rate(meter))} of ${title}`;
    });
  const more = others.length ? ` Each step also adds ${others.join(", ")}.` : "";
  remark.textContent = `The mean of ${ortmemUnits.count(steps)} steps after warm-up.${more}`;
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
  const stays = ` Linear memory stays at ${ortmemUnits.size(size)} because it cannot shrink. That is no leak: the free part is used again.`;
  return `Release ${moved}${stays}${holding || " A small leak shows only over many rounds: use Run steps."}`;
}
