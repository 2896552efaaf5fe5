import { addButtons, keep, query, show, sleep } from "./page.mjs";

const delay = Number(query.get("delay") ?? 0);
const [panel, clock] = ["#panel", "#clock"].map((selector) => document.querySelector(selector));
let audio;
let playing;
let timer;
let hasJob = false;
let isBusy = false;
let lastClick = Number.NEGATIVE_INFINITY;
let clicks = 0;

// As a framework's root does, this listens for events that it does nothing with.
for (const type of ["cancel", "animationiteration"]) document.addEventListener(type, () => type, true);
document.querySelector("#file").onchange = keep;
panel.style.setProperty("--delay", `${delay}ms`);
panel.ontransitionend = keep;

if (query.has("queue")) {
  setInterval(() => {
    if (hasJob) keep();
    hasJob = false;
  }, delay);
}
if (query.has("inline")) {
  const kept = [];
  setInterval(() => {
    if (hasJob) kept.push(new ArrayBuffer(2 ** 20));
    hasJob = false;
  }, delay);
}
if (query.has("clock")) setInterval(() => (clock.textContent = Date.now()), delay);
if (query.has("spinner")) clock.className = "spinning";
if (query.has("events")) {
  new EventSource("events").onmessage = ({ data }) => {
    show(data);
    if (data !== "end") return;
    keep();
    isBusy = false;
  };
}

// Each of these loses its work if the next click comes too soon.
addButtons({
  fade: () => void panel.classList.toggle("open"),
  "fade-later": () => void (++clicks > 2 ? panel.classList.toggle("open") : show(clicks)),
  speak() {
    audio ??= new AudioContext();
    if (playing) playing.onended = null;
    playing = new AudioBufferSourceNode(audio, { buffer: audio.createBuffer(1, 8 * delay, 8000) });
    playing.onended = keep;
    playing.connect(audio.destination);
    playing.start();
  },
  queue() {
    hasJob = true;
  },
  autosave() {
    clearTimeout(timer);
    timer = setTimeout(keep, delay);
  },
  ask() {
    if (!isBusy) fetch(`ask?delay=${delay}`);
    isBusy = true;
  },
  throttled() {
    if (performance.now() - lastClick < delay) return;
    lastClick = performance.now();
    show(++clicks);
    keep();
  },
  "throttled-unseen"() {
    if (performance.now() - lastClick < delay) return;
    lastClick = performance.now();
    keep();
  },
  async long() {
    if (isBusy) return;
    isBusy = true;
    for (let token = 0; token < delay / 50; token++) show(await sleep(50).then(() => token));
    keep();
    isBusy = false;
  },
});
