// An application with no global `ort`, and a button for each thing that it can do. The tests add ort/ and model.onnx.

import { emscriptenModule } from "./module.mjs";
import { run, session } from "./session.mjs";

const kept = [];
const cache = new Map();
let clicks = 0;
let once;

const answer = (target) => new Promise((resolve) => target.addEventListener("message", resolve, { once: true }));

async function inWorker(worker) {
  worker.postMessage(0);
  await answer(worker);
  return worker;
}

async function inFrame(origin) {
  once ??= new Promise((resolve) => {
    const frame = Object.assign(document.createElement("iframe"), { src: `${origin}/frame.html` });
    frame.onload = () => resolve(frame);
    document.body.append(frame);
  });
  (await once).contentWindow.postMessage(0, "*");
  await answer(window);
}

const ACTIONS = {
  clean: async () => (await session()).release(),
  unreleased: session,
  array: () => kept.push(new Array(16_384).fill(1)),
  async malloc() {
    once ??= await session();
    await run(once);
    emscriptenModule()._malloc(65_536);
  },
  async slow() {
    const made = await session();
    await (await fetch("/ort/ort-wasm-simd-threaded.wasm", { cache: "no-store" })).arrayBuffer();
    await made.release();
  },
  async cache() {
    if (!cache.has(clicks % 8)) cache.set(clicks % 8, [await session(), new Array(100_000).fill(1)]);
    await run(cache.get(clicks % 8)[0]);
  },
  async "one-off"() {
    once ??= await session();
    await run(once);
    if (clicks === 13) kept.push(await session(), new Uint8Array(50_000_000).fill(1));
  },
  async replaced() {
    once?.terminate();
    once = await inWorker(new Worker("/worker.mjs", { type: "module" }));
  },
  async passing() {
    (await inWorker(new Worker("/worker.mjs", { type: "module" }))).terminate();
  },
  noisy: () => console.log(clicks, new Array(50_000).fill(clicks), new ArrayBuffer(100_000), "x".repeat(50_000)),
  piling: async () => kept.push(await inWorker(new Worker("/eager.js"))),
  frame: () => inFrame(location.origin),
  "foreign-frame": () => inFrame(`http://localhost:${location.port}`),
  async helpers() {
    once ??= new AudioContext();
    await once.audioWorklet.addModule("/eager.js");
    await navigator.serviceWorker.register("/eager.js");
    await navigator.serviceWorker.ready;
  },
  async opaque() {
    once ??= [new WebAssembly.Memory({ initial: 160 }), await session()];
    new Uint8Array(once[0].buffer)[0]++;
  },
  async "opaque-leak"() {
    await ACTIONS.opaque();
    await session();
  },
  async gpu() {
    once ??= await (await navigator.gpu.requestAdapter()).requestDevice();
    kept.push(once.createBuffer({ size: 8192, usage: GPUBufferUsage.STORAGE }));
  },
  throws() {
    throw new Error("the model is missing");
  },
  spins() {
    while (clicks > 2);
  },
  hungry() {
    for (;;) if (kept.length < 40) kept.push(new Uint8Array(50_000_000).fill(1));
  },
};

const done = document.getElementById("done");
for (const [id, act] of Object.entries(ACTIONS)) {
  const button = Object.assign(document.createElement("button"), { id, textContent: id });
  button.onclick = async () => {
    done.hidden = true;
    clicks++;
    await act();
    done.hidden = false;
  };
  done.before(button);
}
