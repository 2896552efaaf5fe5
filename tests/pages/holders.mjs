// Leaks in seven ways at once, beside a ring and a current value, which are no leaks.
const cache = {};
const ring = [];
const takes = [];
let list = null;
let state = { items: [] };
let current;

class Entry {
  scores = new Array(750).fill(1);
}

function remember(i) {
  cache[`key${i}`] = new Entry();
}

function link() {
  list = { next: list, values: new Array(2000).fill(1) };
}

function update() {
  state = { ...state, items: [...state.items, { scores: new Array(1250).fill(1) }] };
}

function poll() {
  const frame = new ArrayBuffer(9000);
  setInterval(() => frame, 1e6);
}

function record() {
  takes.push(new Float32Array(5000));
  takes[0] = new Uint8Array(16_000);
}

function speak() {
  URL.createObjectURL(new Blob([new Uint8Array(70_000)]));
}

export function step(_, i) {
  remember(i);
  link();
  update();
  poll();
  record();
  if (ring.push(new ArrayBuffer(50_000)) > 4) ring.shift();
  current = [current?.length, new ArrayBuffer(80_000)];
  if (i % 3 === 0) return new Promise((resolve) => setTimeout(resolve)).then(speak);
}
