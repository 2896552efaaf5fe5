// Sizes as people read them, as `units.py` writes them. This folder's files are classic scripts,
// because a report has them inline, where nothing can be imported.
{
  const UNITS = ["B", "KiB", "MiB", "GiB"];

  /** @type {Units["unit"]} */
  const unit = (size) => {
    let power = Math.abs(size) < 10 * 1024 ? 0 : 1;
    while (power > 0 && power < 3 && Math.abs(size) / 1024 ** power >= 999.5) power++;
    return { name: UNITS[power], bytes: 1024 ** power };
  };

  /** @type {Units["count"]} */
  const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 2 });

  globalThis.ortmemUnits = {
    unit,
    count,
    size(size) {
      const { name, bytes } = unit(size);
      const scaled = Math.abs(size / bytes);
      const digits = scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
      return `${bytes === 1 ? count(size) : (size / bytes).toFixed(digits)} ${name}`;
    },
  };
}
