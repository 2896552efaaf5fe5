// After the signal "stop-at-peaks", stops in the debugger where ArrayBuffers are likely to be at their highest, so that
// they can be read. See `measure/engines/chromium/peaks.py`.
ortmemProbe.feeds(["array_buffers"]);
ortmemProbe.on("stop-at-peaks", () => {
  if (ortmemProbe.facts.stopped_at_peaks !== undefined) return;
  ortmemProbe.note("stopped_at_peaks");
  function ortmemStop() {
    // biome-ignore lint/suspicious/noDebugger: nothing else holds a script still while its heap is read
    debugger;
  }
  ortmemProbe.on("activity", (_, change) => change > 0 && ortmemStop());
  for (const name of ["Response", "Blob"]) {
    ortmemProbe.withClass(name, ({ prototype }) => {
      for (const method of ["arrayBuffer", "bytes"]) ortmemProbe.observeAsync(prototype, method, ortmemStop);
    });
  }
});
