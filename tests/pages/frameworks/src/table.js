const settings = { byQuery: {} };
let queries = 0;

export default function step() {
  const scores = new Array(400).fill(0.5);
  settings.byQuery[`query ${queries++}`] = scores; // fault
}
