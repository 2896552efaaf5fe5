function memoize(compute) {
  const results = Object.create(null);
  return (key) => {
    // fix: for (const old of Object.keys(results).slice(0, -4)) delete results[old];
    results[key] ??= compute(key); // fault
    return results[key];
  };
}

const embed = memoize(() => new Float32Array(512));

export default function step() {
  embed(`text ${Math.random()}`);
}
