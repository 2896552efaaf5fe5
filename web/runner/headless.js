// Takes commands from `measure/targets/workload.py` over a WebSocket, and sends samples back in batches.
//
// A message to Python has the `samples` since the last one and the `step` under way. With `mark`, the workload stands
// still until the command "resume". With `answer`, a command has ended.

import { StepLoop } from "./steps.js";

// A batch goes out with each step's end, since the next step may hang. After a slow phase it goes at once, so that
// Python reads the process's peak while that is still the phase's own.
const SLOW_PHASE_MS = 10;
// Bounds how far the page gets ahead of Python, and how long it keeps the event loop to itself.
const LONGEST_STRETCH_MS = 250;

const socket = new WebSocket(new URL("../../channel", import.meta.url.replace("http", "ws")));
/** @type {object[]} */
let samples = [];
let waitsAtMarks = true;
let stretchBegan = 0;
let lastSent = 0;
/** @type {((value: undefined) => void) | undefined} */
let resume;

/** Only the browser's protocol reaches other realms, so with any of them Python has to take the samples. */
const hasOtherRealms = () =>
  ["worker", "shared_worker", "popup"].some((fact) => fact in ortmemProbe.facts) || frames.length > 0;

/** @param {number} step @param {object} [more] */
function send(step, more) {
  socket.send(JSON.stringify({ samples, step, ...more }));
  samples = [];
  lastSent = performance.now();
}

const loop = new StepLoop(JSON.parse(document.getElementById("trial")?.textContent ?? ""), {
  sample(step, phase) {
    if (waitsAtMarks || hasOtherRealms()) {
      send(step, { mark: phase });
      return new Promise((resolve) => {
        resume = resolve;
      });
    }
    const now = performance.now();
    samples.push({ step, phase, seconds: (now - stretchBegan) / 1000, ...ortmemProbe.sample() });
    if (phase === "step") send(step + 1);
    else if (now - lastSent > SLOW_PHASE_MS) send(step);
    return undefined;
  },
  wantsToStop: () => hasOtherRealms() || performance.now() - stretchBegan > LONGEST_STRETCH_MS,
});

/** @type {Record<string, (...args: any[]) => unknown>} */
const COMMANDS = {
  /** @param {"load" | "setup" | "teardown"} stage @param {boolean} isSampled */
  async perform(stage, isSampled) {
    waitsAtMarks = true;
    return { failure: await loop.perform(stage, isSampled), hasTeardown: loop.runner.hasTeardown };
  },
  /** @param {Stretch} stretch */
  async steps(stretch) {
    waitsAtMarks = stretch.sampling === "wait";
    stretchBegan = lastSent = performance.now();
    const failure = await loop.run(stretch);
    return { failure, uncollected: stretch.sampling === "wait" ? {} : ortmemProbe.sample(true).values };
  },
  /** @param {"sample" | "signal" | "details" | "relay" | "reload"} method @param {any} argument */
  probe: (method, argument) => ortmemProbe[method](/** @type {never} */ (argument ?? undefined)),
};

socket.onmessage = async ({ data }) => {
  const [command, ...args] = JSON.parse(data);
  if (command === "resume") return resume?.(undefined);
  const answer = (await COMMANDS[command](...args)) ?? null;
  send(loop.step, { answer });
};

// A remote browser goes back to wait for its next trial.
socket.onclose = () => document.body.dataset.lobby && location.replace(document.body.dataset.lobby);
