// Each click makes a clean cycle, and then does what the address's query names.

const [go, done] = [document.getElementById("go"), document.getElementById("done")];
const history = [];
ort.env.wasm.numThreads = 1;

async function usedSession() {
  const session = await ort.InferenceSession.create("matmul.onnx");
  await session.run({ x: new ort.Tensor(new Float32Array(512), [1, 512]) });
  return session;
}

const EXTRAS = {
  nothing() {},
  ring() {
    history.push(new Uint8Array(65_536));
    history.splice(0, history.length - 14);
  },
  session: usedSession,
  array: () => history.push(new Uint8Array(65_536)),
  megabyte: () => history.push(new Uint8Array(2 ** 20).fill(1)),
  list() {
    const list = document.body.appendChild(document.createElement("ul"));
    for (let row = 0; row < 500; row++) list.appendChild(document.createElement("li")).append(`${row}`);
    list.remove();
    history.push(list);
  },
  listener() {
    const held = new ArrayBuffer(1536);
    addEventListener("resize", () => held.byteLength);
  },
  blob: () => URL.createObjectURL(new Blob(["x".repeat(2 ** 20)])),
  "failed-create": () => ort.InferenceSession.create("unknown-op.onnx").catch(() => {}),
};

go.onclick = async () => {
  done.hidden = true;
  await (await usedSession()).release();
  await EXTRAS[location.search.slice(1)]();
  done.hidden = false;
};
await (await usedSession()).release();
go.hidden = false;
