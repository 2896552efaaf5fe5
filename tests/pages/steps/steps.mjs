// A button for each case. Those that leak keep a mebibyte in each step, where no other size is named.

const query = new URLSearchParams(location.search);
const delay = Number(query.get("delay") ?? 0);
const done = document.getElementById("done");
const kept = [];
const keep = (mebibytes = 1) => kept.push(new ArrayBuffer(mebibytes * 2 ** 20));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const frame = () => new Promise(requestAnimationFrame);
let clicks = 0;
let timer;
let isBusy = false;
let worker;
globalThis.worksEnded = 0;
const socket = query.has("chat") && new WebSocket(`ws://${location.host}/chat`);

/** Ignores a click while the last one's work goes on, so only a step that waits finds the leak at its size. */
const guarded = (work) => async () => {
  if (isBusy) return;
  isBusy = true;
  await work();
  isBusy = false;
  globalThis.worksEnded++;
};
const keepsAfter = (wait) => guarded(() => wait().then(() => keep()));

function ask(message) {
  worker ??= new Worker("worker.js");
  worker.postMessage(message);
  return new Promise((resolve) => {
    worker.onmessage = resolve;
  });
}

function spin() {
  timer = requestAnimationFrame(spin);
}

async function slowly(work) {
  done.hidden = true;
  await sleep(delay);
  work();
  done.hidden = false;
}

const CASES = {
  tidy: () => new ArrayBuffer(2 ** 20),
  leaks: () => keep(),

  debounced() {
    clearTimeout(timer);
    timer = setTimeout(() => {
      keep();
      done.hidden = false;
      globalThis.worksEnded++;
    }, delay);
  },
  busy: keepsAfter(() => sleep(delay)),
  animated: keepsAfter(async () => {
    for (let count = 0; count < 12; count++) await frame();
    await done.animate({ opacity: [0, 1] }, 250).finished;
    await new Promise(requestIdleCallback);
  }),
  requested: keepsAfter(async () => (await fetch("slow")).text()),
  stored: keepsAfter(async () => {
    const cache = await caches.open("steps");
    await cache.put("entry", new Response("text"));
    await sleep(delay);
  }),
  delegated: guarded(() => ask(delay)),
  chatted: keepsAfter(() => {
    socket.send("question");
    return new Promise((resolve) => {
      socket.onmessage = ({ data }) => data === "end" && resolve();
    });
  }),
  rare: () => slowly(() => clicks % 40 || keep(20)),
  ring: () => slowly(() => keep() > 100 && kept.shift()),

  unanswered: () => socket.send("remark"),
  toast: () => setTimeout(() => {}, 30_000),
  spinner() {
    cancelAnimationFrame(timer);
    spin();
  },
  async stream() {
    worker?.cancel();
    worker = (await fetch("endless")).body.getReader();
    for (const reader = worker; !(await reader.read()).done; );
  },

  throws() {
    session.run();
  },
  rejects: () => sleep(0).then(() => Promise.reject(new RangeError("no such row"))),
  "worker-throws": () => void ask(-1),
  "leaks-and-throws"() {
    keep();
    throw new Error("analytics is not defined");
  },
  missing: async () => (await fetch("model.onnx")).ok && keep(),
  "missing-worker": () => void new Worker("gone.js"),
  "missing-shared-worker": () => void new SharedWorker("gone.js"),
  "falls-back": async () => (await fetch("local/weights.bin")).ok || fetch("weights.bin"),
  async harmless() {
    new Image().src = "icon.png";
    navigator.sendBeacon("beacon");
    const late = Promise.reject(new Error("handled a moment later"));
    await sleep(5);
    await late.catch(() => {});
  },

  asks: () => confirm("Load the model?") && keep(),
  tells: () => alert("Saved"),
};

for (const [id, act] of Object.entries(CASES)) {
  const button = Object.assign(document.createElement("button"), { id, textContent: id });
  button.onclick = () => {
    clicks++;
    act();
  };
  document.body.append(button);
}
const once = Object.assign(document.createElement("button"), { id: "once", textContent: "once" });
once.addEventListener("click", () => keep(), { once: true });
document.body.append(once);

if (query.has("background")) {
  // A clock that is wound again from a message, as React's effects are; a poll; a frame loop; a busy worker.
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => setTimeout(() => port2.postMessage(0), 200);
  port2.postMessage(0);
  setInterval(async () => (await fetch("index.html")).text(), 150);
  const draw = () => requestAnimationFrame(draw);
  draw();
  new Worker(URL.createObjectURL(new Blob(["setInterval(() => postMessage(0), 10)"])));
}
