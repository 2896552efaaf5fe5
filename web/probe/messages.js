// Counts the messages that a realm has posted to its workers, and the messages that a worker has taken.
//
// A worker with a backlog cannot answer questions, so it sends its count by itself. Only the address of its script ties
// a `Worker` object to the realm that runs it. See `measure/engines/chromium/reading.py`.
ortmemProbe.feeds(["queued_messages"]);
ortmemProbe.on("follow-work", () => {
  const REPORT_INTERVAL_MS = 10;
  const now = Date.now;

  /** @typedef {{url: string, posted: number}} Recipient */
  /** @type {WeakTable<Worker, Recipient>} */
  const workers = new WeakTable();
  /** @type {Set<string>} The scripts that had messages waiting when they were last counted. */
  let behind = new Set();

  /** @param {string} url */
  const whileBehind = (url) => () => Number(behind.has(url));

  ortmemProbe.observe(globalThis, "Worker", (worker, _, [script]) => {
    workers.set(worker, { url: ortmemProbe.addressOf(script)?.href ?? "", posted: 0 });
  });
  ortmemProbe.observe(globalThis.Worker?.prototype, "terminate", (_, worker) => workers.delete(worker));
  ortmemProbe.observe(globalThis.Worker?.prototype, "postMessage", (_, worker) => {
    const recipient = workers.get(worker);
    if (!recipient) return;
    recipient.posted++;
    ortmemProbe.note("posts");
    ortmemProbe.origin("queued_messages", { what: "waiting message", count: whileBehind(recipient.url) });
  });

  ortmemProbe.queuedMessages = (taken) => {
    const queues = Object.entries(taken).map(([url, counts]) => {
      const recipients = workers.entries().flatMap(([, each]) => (each.url === url ? [each] : []));
      // The numbers differ if a worker has closed itself or belongs to another realm. The counts then cannot be
      // matched.
      if (recipients.length !== counts.length) return { url, waiting: 0 };
      return { url, waiting: recipients.reduce((sum, { posted }, index) => sum + posted - counts[index], 0) };
    });
    const waiting = queues.filter((queue) => queue.waiting > 0);
    behind = new Set(waiting.map(({ url }) => url));
    return waiting.reduce((sum, queue) => sum + queue.waiting, 0);
  };

  if (!Object.hasOwn(globalThis, "DedicatedWorkerGlobalScope")) return;
  let [taken, toldAt, willTell] = [0, 0, false];
  const tell = () => {
    toldAt = now();
    ortmemProbe.notify("messages_taken", String(taken));
  };
  const tellLater = () => {
    willTell = false;
    tell();
  };
  const took = ortmemProbe.guarded(() => {
    taken++;
    if (now() - toldAt >= REPORT_INTERVAL_MS) tell();
    else if (!willTell) {
      willTell = true;
      ortmemProbe.after(REPORT_INTERVAL_MS, tellLater);
    }
  });
  for (const type of ["message", "messageerror"]) dom.addEventListener(globalThis, type, took);
  // The inspector counts the probe's two listeners along with the worker's, so subtract them.
  ortmemProbe.meter(["listeners"], () => ({ listeners: -2 }));
});
