const device = navigator.gpu.requestAdapter().then((adapter) => adapter.requestDevice());
const kept = [];

self.onmessage = async () => {
  kept.push((await device).createBuffer({ size: 4096, usage: GPUBufferUsage.STORAGE }));
  postMessage({});
};
