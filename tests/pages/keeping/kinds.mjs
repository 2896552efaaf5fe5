// Ways to take about `size` of something, and to end it properly. A kind with no `end` is only dropped.

const filled = (bytes) => new Uint8Array(bytes).fill(1);
const image = (bytes) => new ImageData(new Uint8ClampedArray(bytes).fill(255), 64);
let gl;
let device;

export const KINDS = {
  js: { take: (bytes) => new Array(bytes / 4 - 6).fill(1) },
  buffer: { take: (bytes) => new ArrayBuffer(bytes) },
  shared: { take: (bytes) => new Uint8Array(new SharedArrayBuffer(bytes)).fill(1) },
  pinned: {
    take(bytes) {
      const pages = bytes / 65536;
      return new Uint8Array(new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true }).buffer).fill(1);
    },
  },
  url: { take: (bytes) => URL.createObjectURL(new Blob([filled(bytes)])), end: (url) => URL.revokeObjectURL(url) },
  bitmap: { take: (bytes) => createImageBitmap(image(bytes)), end: (bitmap) => bitmap.close() },
  canvas: {
    take(bytes) {
      const canvas = new OffscreenCanvas(64, bytes / 256);
      canvas.getContext("2d").putImageData(image(bytes), 0, 0);
      return canvas;
    },
  },
  video: {
    take: (bytes) =>
      new VideoFrame(filled(bytes), { format: "RGBA", codedWidth: 64, codedHeight: bytes / 256, timestamp: 0 }),
    end: (frame) => frame.close(),
  },
  audio: { take: (bytes) => new AudioBuffer({ length: bytes / 8, numberOfChannels: 2, sampleRate: 16000 }) },
  webgl: {
    take(bytes) {
      gl ??= new OffscreenCanvas(1, 1).getContext("webgl2");
      const texture = gl.createTexture();
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, 256, bytes / 1024, 0, gl.RGBA, gl.UNSIGNED_BYTE, filled(bytes));
      gl.finish();
      return texture;
    },
    end: (texture) => gl.deleteTexture(texture),
  },
  texture: {
    async take(bytes) {
      device ??= await (await navigator.gpu.requestAdapter()).requestDevice();
      return device.createTexture({
        size: [128, bytes / 1024],
        format: "rgba16float",
        usage: GPUTextureUsage.COPY_DST,
      });
    },
    end: (texture) => texture.destroy(),
  },
  dom: {
    take(nodes) {
      const list = document.createElement("ul");
      list.innerHTML = "<li></li>".repeat(nodes - 1);
      document.body.append(list);
      list.remove();
      return list;
    },
  },
  listener: {
    take(count) {
      const listening = new AbortController();
      for (let i = 0; i < count; i++) addEventListener("rerank", () => i, { signal: listening.signal });
      return listening;
    },
    end: (listening) => listening.abort(),
  },
  frame: {
    async take(bytes) {
      const frame = document.createElement("iframe");
      frame.srcdoc = `<script>self.memory = new WebAssembly.Memory({ initial: ${bytes / 65536} })</script>`;
      await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
      return frame;
    },
    end: (frame) => frame.remove(),
  },
  blob: { take: (bytes) => new Blob([filled(bytes)]) },
  // No meter sees these two.
  clone: { take: (bytes) => structuredClone(new Blob([filled(bytes)])) },
  message: {
    take(bytes) {
      const channel = new MessageChannel();
      channel.port1.postMessage(filled(bytes));
      return channel;
    },
    end(channel) {
      channel.port1.close();
      channel.port2.close();
    },
  },
};
