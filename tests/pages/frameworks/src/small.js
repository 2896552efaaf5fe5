const seen = new Set();

export default function step() {
  seen.add(seen.size); // fault
}
