// Notes that the realm has started a worker, and follows each from its line until it is terminated.
{
  ortmemProbe.feeds(["workers"]);

  /** @type {WeakMap<Worker, (() => void) | undefined>} */
  const ends = new WeakMap();
  ortmemProbe.observe(globalThis, "Worker", (worker) => {
    ortmemProbe.note("worker");
    ends.set(worker, ortmemProbe.origin("workers", { what: "Worker" }));
  });
  ortmemProbe.observe(globalThis.Worker?.prototype, "terminate", (_, worker) => ends.get(worker)?.());
}
