const probedFirst = "ortmemProbe" in globalThis;

self.onmessage = async ({ data: { build, model, release } }) => {
  try {
    if (!probedFirst) throw new Error("the worker ran before the probe");
    const ort = await import(build.module);
    Object.assign(ort.env.wasm, { numThreads: 1, wasmPaths: build.base });
    const session = await ort.InferenceSession.create(model);
    if (release) await session.release();
    postMessage({});
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
