// Calls what the probe wraps, with arguments that record each read. It leaks a Blob and a buffer, so that it is traced.

import { boxed, log, spy } from "./traps.js";

const WASM = [0, 97, 115, 109, 1, 0, 0, 0];
/** A module that imports the memory `env.memory`. */
const IMPORTING = [...WASM, 2, 15, 1, 3, 101, 110, 118, 6, 109, 101, 109, 111, 114, 121, 2, 0, 1];
const blobs = [];
const buffers = new Map();
// Before the traps, since the probe takes WebGL's own functions only when there is a context.
const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
const texture = gl.createTexture();
const vertices = gl.createBuffer();

/** A subclass whose getters record their use. */
function recordingSubclass(Base, ...names) {
  const Subclass = class extends Base {};
  for (const name of names) Object.defineProperty(Subclass.prototype, name, { get: () => log.push(`own ${name}`) });
  return Subclass;
}

async function wasm() {
  const Memory = recordingSubclass(WebAssembly.Memory, "buffer");
  const memory = new Memory(spy("limits", { initial: 1, maximum: boxed("maximum", 1) }));
  const imports = () => spy("imports", { env: spy("env", { memory, unused: 1 }), other: spy("other", {}) });
  const bytes = new (recordingSubclass(Uint8Array, "byteLength"))(IMPORTING);
  const { module } = await WebAssembly.instantiate(bytes, imports());
  new WebAssembly.Instance(module, imports());
  const response = new Response(bytes, { headers: { "Content-Type": "application/wasm" } });
  await WebAssembly.instantiateStreaming(Promise.resolve(response), imports());
  await WebAssembly.instantiate(bytes, {}).catch((error) => log.push(error.message));
  memory.grow(boxed("pages", 0));

  // Another Emscripten module, and a look-alike of ort's `env`.
  const stackSave = () => log.push("stackSave");
  const other = Object.assign({}, { stackSave, stackAlloc: stackSave });
  log.push(`${other.stackSave === stackSave} ${"stackSave" in {}}`);
  other.stackSave();
  Object.defineProperty({}, "web", { get: () => log.push("web") });
  const promise = Promise.resolve();
  log.push(Object.defineProperty(promise, "name", {}) === promise);
}

async function timersAndListeners() {
  await new Promise((done) => setTimeout((...args) => done(log.push(args.length)), boxed("delay", 1), 1, 2));
  clearTimeout(
    boxed(
      "timer",
      setTimeout(() => log.push("too late"), 50),
    ),
  );
  const target = new EventTarget();
  const listener = spy("listener", { handleEvent: () => log.push("heard") });
  const options = () => spy("options", { once: false, capture: true, signal: new AbortController().signal });
  for (const type of ["click", boxed("type", "click")]) {
    target.addEventListener(type, listener, options());
    target.dispatchEvent(new Event("click"));
    target.removeEventListener(type, listener, options());
  }
  try {
    setTimeout();
  } catch (error) {
    log.push(error.message);
  }
}

async function messagesAndRequests() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage({ list: [1] });
  const event = await new Promise((done) => {
    port1.onmessage = done;
  });
  port1.close();
  Object.defineProperty(event.data, "later", { get: () => log.push("later"), enumerable: true });
  log.push(event.data.list, new MessageEvent("message", { data: spy("data", {}) }).data && "read");
  await (await fetch(boxed("address", "calls.js"))).blob();
  await new Response("{").json().catch((error) => log.push(error.name));
}

async function pixelsAndBlobs() {
  const blob = new (recordingSubclass(Blob, "size"))([new Uint8Array(4096)]);
  blobs.push(blob);
  URL.revokeObjectURL(boxed("url", URL.createObjectURL(blob)));
  const canvas = new (recordingSubclass(OffscreenCanvas, "width", "height"))(4, 4);
  canvas.getContext("2d");
  const bitmap = await createImageBitmap(canvas);
  Object.defineProperty(bitmap, "width", { get: () => log.push("bitmap width") });
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texImage2D(boxed("target", gl.TEXTURE_2D), 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, bitmap);
  gl.bindBuffer(gl.ARRAY_BUFFER, vertices);
  gl.bufferData(gl.ARRAY_BUFFER, new (recordingSubclass(Float32Array, "byteLength"))(8), gl.STATIC_DRAW);
  bitmap.close();
}

export async function callEverything() {
  for (const calls of [wasm, timersAndListeners, messagesAndRequests, pixelsAndBlobs]) await calls();
  buffers.set(blobs.length, new ArrayBuffer(8192));
}
