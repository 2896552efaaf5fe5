const query = new URLSearchParams(location.search);
const [log, answer] = ["#log", "#answer"].map((selector) => document.querySelector(selector));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const kept = [];
const shelves = Array.from({ length: 200 }, () => []);
const rows = Array.from({ length: Number(query.get("rows") ?? 0) }, (_, id) => ({ id, group: id % 7 }));
let clicks = 0;
let results = [];
const queue = [];

// A timer of over 2.5 s is no part of a step, so the four seconds are made of shorter ones.
const think = () => sleep(2000).then(() => sleep(2000));
const newResults = () => Array.from({ length: 1 + Math.random() * 40 }, () => ({ scores: new Array(900).fill(0.5) }));

const cases = {
  tidy: () => rows[clicks],
  seldom: () => [23, 61, 150].includes(clicks) && kept.push(new Uint8Array(2 ** 20)),
  small: () => kept.push(new Array(256).fill(0.5)),
  large: () => kept.push(new Uint8Array(2 ** 20)),
  results: () => (results = newResults()),
  "results-and-leak"() {
    results = newResults();
    kept.push({ found: results.length });
  },
  // The queue is emptied as a trial of 20 steps ends, and then fills in every traced step.
  "queue-and-leak"() {
    if (clicks === 30) queue.length = 0;
    if (clicks <= 5 || clicks > 30) queue.push(new Uint8Array(2 ** 14));
    kept.push(new Uint8Array(2 ** 16)); // beside the queue
  },
  slow: () => think().then(() => kept.push(new Uint8Array(2 ** 16))),
  "slow-tidy": think,
  both() {
    log.append(document.createElement("li"));
    URL.createObjectURL(new Blob([new Uint8Array(2 ** 16)]));
  },
  many() {
    for (const [index, shelf] of shelves.entries()) shelf.push(new Uint8Array(1024 + 16 * index));
  },
};
for (const [id, act] of Object.entries(cases)) {
  const button = Object.assign(document.createElement("button"), { id, textContent: id });
  button.onclick = () => {
    answer.textContent = ++clicks;
    act();
  };
  document.body.append(button);
}

if (query.has("recorder")) {
  const clips = [];
  let frames = [];
  setInterval(
    () => {
      frames.push(new Float32Array(512));
      if (frames.length < 250) return;
      clips.push(btoa(String(clips.length % 10).repeat(225_000)));
      frames = [];
    },
    Number(query.get("recorder")),
  );
}

// Each promise waits for the next, so none of them ever settles.
const frame = () => new Promise(requestAnimationFrame);
const chained = () => frame().then(chained);
if (query.has("chain")) globalThis.drawing = chained();

// What a frame loop keeps. With `last`, it keeps only so many frames' worth.
const last = Number(query.get("last") ?? Number.POSITIVE_INFINITY);
const [times, poses, byFrame] = [[], [], new Map()];
let [frames, newest, trail] = [0, null, ""];
const inEachFrame = {
  nothing() {},
  number: (time) => times.push(time) > last && times.shift(),
  object: (time) => poses.push({ time, x: frames }) > last && poses.shift(),
  entry(time) {
    byFrame.set(`frame ${frames}`, [time]);
    byFrame.delete(`frame ${frames - last}`);
  },
  link(time) {
    newest = { time, before: frames % last ? newest : null };
  },
  text(time) {
    trail = frames % last ? `${trail} ${time.toFixed(1)}` : "";
  },
};
if (query.has("loop"))
  globalThis.drawing = (async () => {
    for (; ; frames++) inEachFrame[query.get("loop") || "nothing"](await frame());
  })();
