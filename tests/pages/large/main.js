const has = (fault) => new URLSearchParams(location.search).has(fault);
const ort = await import(has("webgpu") ? "./ort.min.mjs" : "./ort.wasm.min.mjs");
ort.env.wasm.numThreads = 1;

const search = {};
window.search = search;

async function load() {
  if (has("external")) {
    return ort.InferenceSession.create("split/model.onnx", {
      externalData: [{ path: "model.onnx.data", data: "split/model.onnx.data" }],
    });
  }
  const file = new Uint8Array(await (await fetch("model.onnx")).arrayBuffer());
  if (has("bytes")) search.file = file;
  if (has("twice")) search.indexer = await ort.InferenceSession.create(file);
  return await ort.InferenceSession.create(file);
}
search.session = await load();

let runs = 0;
async function onclick() {
  const length = has("long") && ++runs === 2 ? 512 : 16;
  const batch = length > 16 ? 8 : 1;
  const ones = () => new ort.Tensor("int64", new BigInt64Array(batch * length).fill(1n), [batch, length]);
  await search.session.run({ input_ids: ones(), attention_mask: ones(), token_type_ids: ones() });
}
Object.assign(document.getElementById("go"), { onclick, hidden: false });
