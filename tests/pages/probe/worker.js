import { callEverything } from "./calls.js";
import { log, setTraps } from "./traps.js";

const answer = postMessage.bind(globalThis);
addEventListener("message", async () => {
  await callEverything();
  answer(log.splice(0).join("\n"));
});
setTraps();
