import * as ort from "./dist/ort.wasm.min.mjs";

// A model of one Relu stands in for yours.
const BYTES = "CAc6MwoMCgF4EgF5IgRSZWx1EgFnWg8KAXgSCgoICAESBAoCCARiDwoBeRIKCggIARIECgIIBEIECgAQDQ==";
const model = Uint8Array.from(atob(BYTES), (letter) => letter.charCodeAt(0));
const [button, done] = [document.getElementById("search"), document.getElementById("done")];

async function embed(query) {
  const session = await ort.InferenceSession.create(model);
  const { y } = await session.run({ x: new ort.Tensor("float32", query) });
  return y.data;
}

button.onclick = async () => {
  done.hidden = true;
  done.textContent = await embed([1, -2, 3, -4]);
  done.hidden = false;
};
button.hidden = false;
