// The bytes that a realm has loaded. Playwright and the browser's cache keep those, which is not the page's doing.
if (globalThis.PerformanceObserver?.supportedEntryTypes.includes("resource")) {
  let loaded = 0;
  /** @param {any[]} entries */
  const add = (entries) => {
    for (const entry of entries) loaded += entry.decodedBodySize;
  };
  const observer = new PerformanceObserver((list) => add(list.getEntries()));
  observer.observe({ type: "resource" });
  ortmemProbe.meter(["response_bytes"], () => {
    add(observer.takeRecords());
    return { response_bytes: loaded };
  });
}
