import * as ort from "onnxruntime-web/wasm";

// A model of one Relu stands in for yours.
const BYTES = "CAc6MwoMCgF4EgF5IgRSZWx1EgFnWg8KAXgSCgoICAESBAoCCARiDwoBeRIKCggIARIECgIIBEIECgAQDQ==";
const model = Uint8Array.from(atob(BYTES), (letter) => letter.charCodeAt(0));

async function embed(text) {
  const session = await ort.InferenceSession.create(model);
  const { y } = await session.run({ x: new ort.Tensor("float32", [text.length, -2, 3, -4]) });
  return y.data;
}

document.querySelector("#app").innerHTML = '<input id="query"><button id="search">Search</button><p id="found"></p>';
document.querySelector("#search").onclick = async () => {
  document.querySelector("#found").textContent = await embed(document.querySelector("#query").value);
};
