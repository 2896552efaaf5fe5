import { embed } from "./model.js";

const frames = [];
const offscreen = chrome.offscreen.createDocument({
  url: "offscreen.html",
  reasons: ["BLOBS"],
  justification: "tests",
});

function keepFrame(size = 65536) {
  return frames.push(new Uint8Array(size).fill(1));
}

const tasks = {
  tidy: () => new Uint8Array(65536).length,
  worker: keepFrame,
  huge: () => keepFrame(200_000_000),
  timer: () => setInterval(keepFrame, 50),
  offscreen: () => offscreen.then(() => chrome.runtime.sendMessage("keep")),
  model: embed,
};

chrome.runtime.onMessage.addListener((name, _, answer) => {
  Promise.resolve(tasks[name]()).then(answer);
  return true;
});
offscreen.catch(() => {}); // after a restart it is there already
