import { addButtons, keep, query, show } from "./page.mjs";

let ort;
const sessions = {};
let clicks = 0;
let answer;

async function run(model, { name = "x", Type = Float32Array } = {}) {
  ort ??= await import("./ort/ort.wasm.min.mjs");
  sessions[model] ??= ort.InferenceSession.create(`${model}.onnx`);
  const outputs = await (await sessions[model]).run({ [name]: new ort.Tensor(new Type(512), [1, 512]) });
  show(Object.keys(outputs));
  return true;
}

addButtons({
  runs: () => run("encoder"),
  mistyped: () => run("encoder", { Type: Int32Array }),
  misnamed: () => run("encoder", { name: "input" }),
  corrupt: () => run("corrupt"),
  "half-done": () => run("encoder").then(() => run("decoder", { name: "input" })),
  "leaks-and-fails"() {
    keep();
    return run("encoder", { name: "input" });
  },
  "falls-back": () =>
    run("encoder", { name: "input" }).catch((error) => {
      console.error(error.message);
      return run("decoder");
    }),
  "fails-once": () => run("encoder", { name: ++clicks === 2 ? "input" : "x" }),
  async cached() {
    answer ??= await run("encoder");
    show(answer);
  },
  async generates() {
    answer ??= await run("encoder");
    for (let token = 0; token < 3; token++) await run("decoder");
  },
  shows: () => show(++clicks),
});
if (query.has("warm")) run("encoder");
