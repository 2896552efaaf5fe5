import { ask } from "./ask.mjs";

const inner = new Worker("./inner.mjs", { type: "module" });
self.onmessage = async ({ data }) => postMessage(await ask(inner, data));
