// The query starts a stream of messages. Each of `BUTTONS` gets a button with its name as the id.

const query = new URLSearchParams(location.search);

function stream(messagesAtOnce, waitsForAnswers) {
  const worker = new Worker("slow-worker.mjs");
  let unanswered = 0;
  worker.onmessage = () => unanswered--;
  setInterval(() => {
    if (waitsForAnswers && unanswered) return;
    for (let count = 0; count < messagesAtOnce; count++, unanswered++) {
      worker.postMessage(new Float32Array(1024));
    }
  }, 20);
}
if (query.has("backlog")) stream(1, false);
if (query.has("bursts")) stream(3, true);

let device;
async function pipelineFor(length) {
  device ??= await (await navigator.gpu.requestAdapter()).requestDevice();
  const code = `@compute @workgroup_size(1) fn main() { _ = ${length}; }`;
  return device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
}

const pipelines = new Map();
async function runOn(length) {
  if (!pipelines.has(length)) pipelines.set(length, await pipelineFor(length));
}

let picture;
async function showPicture() {
  const canvas = new OffscreenCanvas(1600, 1600);
  canvas.getContext("2d").fillRect(0, 0, 99, 99);
  picture ??= await canvas.convertToBlob();
  const shown = document.getElementById("shown");
  URL.revokeObjectURL(shown.src);
  shown.src = URL.createObjectURL(new Blob([picture], { type: picture.type }));
  await shown.decode();
}

let clicks = 0;
const BUTTONS = {
  lengths: () => runOn(++clicks),
  padded: () => runOn(++clicks % 2),
  picture: showPicture,
  listen: () => new AudioContext(),
  close: () => new AudioContext().close(),
};
for (const [id, onclick] of Object.entries(BUTTONS)) {
  document.body.append(Object.assign(document.createElement("button"), { id, onclick, textContent: id }));
}
