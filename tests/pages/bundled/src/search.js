import { remember } from "./store.js";

let worker;

export function search() {
  worker ??= new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  worker.postMessage(0);
  // Twice, since a minifier inlines a function with one caller, and webpack's map then has only the line of the call.
  remember(8192);
  remember(8192);
}
