// The live page: its buttons, and what they do.

import { describeClick, showGrowth } from "./answers.js";
import { showChart, showMeters } from "./display.js";
import { byId, complain, counted, post } from "./dom.js";
import { Recording } from "./recording.js";

const REDRAW_MS = 250;
const ACTIONS = /** @type {const} */ (["create", "run", "release"]);

/** @type {LiveConfig} */
const live = JSON.parse(byId("live").textContent);
const recording = new Recording(located(live.config), live, refresh);
/** @type {AbortController | undefined} */
let stepping;
let isBusy = false;
let nextDrawing = 0;
let savedUrl = "";
/** @type {number | undefined} */
let judgedLeak;

/**
 * An exported page knows its files only relative to itself, and a workload's own are relative to its folder.
 * @param {TrialConfig} config
 * @returns {TrialConfig}
 */
function located(config) {
  /** @param {string} url */
  const whole = (url) => new URL(url, location.href).href;
  const { build } = config;
  /** @param {ModelPlan} model @returns {ModelPlan} */
  const placed = (model) => ({
    ...model,
    url: whole(model.url),
    externalData: model.externalData.map(({ path, data }) => ({ path, data: whole(data) })),
    feeds: model.feeds.map((feed) => ({ ...feed, url: feed.url && whole(feed.url) })),
  });
  document.head.append(Object.assign(document.createElement("base"), { href: whole(live.folder) }));
  return {
    ...config,
    build: { base: whole(build.base), script: whole(build.script), module: build.module && whole(build.module) },
    workload: whole(config.workload),
    model: placed(config.model),
    models: Object.fromEntries(Object.entries(config.models).map(([name, model]) => [name, placed(model)])),
  };
}

function draw() {
  const declared = Object.keys(recording.facts).map((fact) => {
    return Number(/^wasm_max:(\d+)/.exec(fact)?.[1] ?? live.limits[fact.replace(/^wasm:.*\//, "")] ?? 0);
  });
  showMeters(recording.samples);
  showGrowth(recording.samples, live, judgedLeak);
  showChart(byId("chart"), recording.samples, live.lines, Math.max(0, ...declared));
}

async function refresh() {
  if (!stepping || performance.now() < nextDrawing) return;
  const began = performance.now();
  byId("status").textContent = `Step ${ortmemUnits.count(recording.stepsDone)}…`;
  draw();
  // ort may never return to the event loop by itself, and Stop has to be heard.
  await new Promise((resolve) => setTimeout(resolve));
  nextDrawing = performance.now() + Math.max(REDRAW_MS, 4 * (performance.now() - began));
}

// Not `disabled`, which would drop the keyboard's focus at every click.
function enable() {
  const idle = !isBusy;
  const hasSession = idle && recording.sessions.length > 0;
  const usable = { create: idle, run: hasSession, release: hasSession, save: idle, stop: Boolean(stepping) };
  for (const [id, yes] of Object.entries({ ...usable, steps: idle && !recording.hasEnded })) {
    byId(id).setAttribute("aria-disabled", String(!yes));
  }
}

/**
 * @param {"steps" | "round"} control the one that its messages go beside
 * @param {string} doing
 * @param {() => Promise<string>} work gives what has been done
 */
async function busy(control, doing, work) {
  const status = byId(control === "steps" ? "status" : "round");
  isBusy = true;
  enable();
  complain(control);
  status.textContent = doing;
  // Let the page say so before ort takes the thread.
  await new Promise((resolve) => setTimeout(resolve, 20));
  try {
    status.textContent = await work();
  } catch (error) {
    status.textContent = "";
    complain(control, /** @type {Error} */ (error).message);
  }
  isBusy = false;
  stepping = undefined;
  draw();
  enable();
}

/** @param {string} id @param {() => unknown} act */
function onPress(id, act) {
  byId(id).addEventListener("click", (/** @type {Event} */ event) => {
    event.preventDefault();
    if (byId(id).getAttribute("aria-disabled") !== "true") act();
  });
}

/** @param {"steps" | "round"} control @param {string} what @param {import("../runner/errors.js").Failure} [failure] */
function tellFailure(control, what, failure) {
  const remedy = live.isServed ? "Set Shape and Value under Choices." : "The page has to be exported with others.";
  const isGuessed = failure?.during === "run" && live.isGuessed;
  const hint = isGuessed ? `\nortmem guessed the inputs, and the model may need others. ${remedy}` : "";
  if (failure) complain(control, `${what}: ${failure.text}${hint}`);
}

/** In the words of the command line. @param {string} name of the button */
async function explainClick(name) {
  /** @type {{is_fatal: boolean, findings: string[]}} */
  const { is_fatal, findings } = await post("/failure", await recording.save());
  const remedy = is_fatal ? ["Press Start over to go on."] : [];
  complain("round", [`${name} failed.`, ...findings, ...remedy].join("\n").replaceAll("`", '"'));
}

/** @typedef {{verdict: string, findings: string[], steps: number}} Judged */

/** It stays until the next one. @param {Judged} judged @param {string} when */
function showVerdict({ verdict, findings, steps }, when) {
  byId("judged-what").textContent = `${when} ${counted(steps, "step")}:`;
  Object.assign(byId("verdict"), { textContent: verdict }).dataset.verdict = verdict;
  /** @param {string} text */
  const item = (text) => Object.assign(document.createElement("li"), { textContent: text.replaceAll("`", '"') });
  byId("findings").replaceChildren(...findings.map(item));
  byId("judged").hidden = false;
}

async function judge() {
  if (!live.isServed) return;
  const { verdict, findings, leaks } = await post("/verdict", await recording.save());
  const judged = { verdict, findings, steps: recording.stepsDone };
  judgedLeak = leaks.wasm_live;
  // Back loads the page anew. The heap is gone then, but its result need not be.
  history.replaceState(judged, "");
  showVerdict(judged, "After");
}

for (const action of ACTIONS) {
  const name = byId(action).textContent;
  onPress(action, () =>
    busy("round", `${name}…`, async () => {
      const failure = await recording.click(action);
      tellFailure("round", `${name} failed`, failure);
      if (failure && live.isServed) await explainClick(name);
      return failure ? "" : describeClick(recording.samples, recording.sessions.length);
    }),
  );
}

onPress("steps", () => {
  if (!byId("count").reportValidity()) return;
  const address = new URL(location.href);
  address.searchParams.set("steps", byId("count").valueAsNumber);
  history.replaceState(history.state, "", address);
  const stop = new AbortController();
  stepping = stop;
  busy("steps", "Starting…", async () => {
    judgedLeak = undefined;
    const failure = await recording.steps(byId("count").valueAsNumber, stop.signal);
    tellFailure(
      "steps",
      recording.hasEnded ? "The workload failed" : "The steps fail, as this scenario expects",
      failure,
    );
    await judge();
    const done = `${counted(recording.stepsDone, "step")} done.`;
    return recording.hasEnded ? `${done} Start over to run more.` : done;
  });
});
onPress("stop", () => stepping?.abort());
onPress("again", () => {
  history.replaceState(null, "");
  location.reload();
});
onPress("save", () =>
  busy("steps", "Saving…", async () => {
    URL.revokeObjectURL(savedUrl);
    // The browser's own function, so that the page's work is in none of its meters.
    savedUrl = ortmemProbe.createObjectURL(new Blob([await recording.save()], { type: "application/json" }));
    Object.assign(document.createElement("a"), { href: savedUrl, download: "ortmem-run.json" }).click();
    return "Saved. Read it with: ortmem report ortmem-run.json --open";
  }),
);

/** A plain static server sends no isolation headers, which threads need. A service worker can add them. */
async function isolate() {
  const workers = navigator.serviceWorker;
  if (live.isServed || live.config.threads === 1 || crossOriginIsolated || !workers || workers.controller) return;
  await workers.register(new URL("isolate.js", location.href));
  await workers.ready;
  location.reload();
  await new Promise(() => {});
}

byId("count").value = new URLSearchParams(location.search).get("steps") ?? byId("count").value;
if (history.state) showVerdict(history.state, "Before this page was loaded again, after");
byId("insecure").hidden = isSecureContext;
ortmemCharts.whenThemeChanges(draw);
busy("steps", "Loading ort-web…", async () => {
  await isolate();
  const failure = await recording.load();
  tellFailure("steps", "The page could not start", failure);
  return failure ? "" : "Ready.";
});
