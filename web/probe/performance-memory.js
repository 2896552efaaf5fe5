// What performance.memory claims. Only pages have it, and all frames of a page get the same figure.
if (globalThis.document && window.top === window) {
  ortmemProbe.meter(["performance_memory"], () => {
    if (!performance.memory) throw new Error("this browser has no performance.memory");
    return { performance_memory: performance.memory.usedJSHeapSize };
  });
}
