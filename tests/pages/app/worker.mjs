// Leaks a session for each message, as a worker or in a frame.

import { session } from "./session.mjs";

addEventListener("message", async ({ source }) => {
  await session();
  if (source) source.postMessage(0, "*");
  else postMessage(0);
});
