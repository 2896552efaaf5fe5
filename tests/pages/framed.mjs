// Leaks sessions inside a frame, through that frame's own ort.

let inner;

export async function setup(ctx) {
  const frame = document.createElement("iframe");
  frame.srcdoc = `<script src="${ctx.build.script}"></script>`;
  await new Promise((resolve) => {
    frame.onload = resolve;
    document.body.append(frame);
  });
  inner = frame.contentWindow.ort;
  inner.env.wasm.numThreads = 1;
}

export async function step(ctx) {
  await inner.InferenceSession.create(ctx.model.url);
}
