// `wasm`, `buffers` and `gpu` are MiB. The worker has the first, and each click has the last for a moment.
// `known` and `added` are the bytes of two leaks.
const { wasm = 16, buffers = 4, gpu = 0, known = 0, added = 0 } = await (await fetch("settings.json")).json();
const device = gpu && (await (await navigator.gpu.requestAdapter()).requestDevice());
const source = `self.memory = new WebAssembly.Memory({ initial: ${16 * wasm} }); postMessage(0);`;
globalThis.worker = new Worker(URL.createObjectURL(new Blob([source])));
globalThis.weights = new ArrayBuffer(buffers << 20);
await new Promise((resolve) => worker.addEventListener("message", resolve));

const history = [];
const results = [];

function remember() {
  history.push(new ArrayBuffer(known));
}

function show() {
  results.push(new ArrayBuffer(added));
}

const button = document.getElementById("go");
button.onclick = () => {
  if (gpu) device.createBuffer({ size: gpu << 20, usage: GPUBufferUsage.STORAGE }).destroy();
  if (known) remember();
  if (added) show();
};
button.hidden = false;
