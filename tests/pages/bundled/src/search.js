import { remember } from "./store.js";

let worker;

export function search() {
  worker ??= new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  worker.postMessage(0);
  remember(16384);
}
