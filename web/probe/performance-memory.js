// What performance.memory claims. Only pages have it, and all frames of a page get the same figure.
if (document && window.top === window) {
  const clock = globalThis.performance;
  const { memory } = safe.members(clock, "memory");
  /** @type {Function | undefined} The getter is taken late, since its class has no name and an instance is slow to get. */
  let used;
  ortmemProbe.meter(["performance_memory"], () => {
    if (!memory) throw new Error("this browser has no performance.memory");
    const info = memory(clock);
    used ??= safe.members(info, "usedJSHeapSize").usedJSHeapSize;
    return { performance_memory: used(info) };
  });
}
