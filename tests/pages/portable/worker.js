import * as ort from "./ort/ort.wasm.min.mjs";

addEventListener("message", async ({ data: [ending, query] }) => {
  if (ending === "keep" && !/^word \d+$/.test(query)) throw new Error(`the query is "${query}"`);
  const session = await ort.InferenceSession.create(ending === "broken" ? "gone.onnx" : "model.onnx");
  if (ending === "release") await session.release();
});
