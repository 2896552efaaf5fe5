// Follows the work that a step sets going in this realm, so that the step can last until that is done.
//
// A task is a timer, a request or the like. It belongs to the step in which it was started, unless the callback of a
// background task started it. `work-sources.js` says which calls start one. It all begins with the cue "follow-work".
{
  const BACKGROUND = -1;
  // No hook tells where a callback's promise jobs end. Those deeper than this count as the step's, which is safe.
  const PROMISE_DEPTH = 48;
  const RECENT_MS = 1000;
  const CALLBACK_KINDS = ["timer", "interval", "animation frame", "idle callback"];
  const now = Date.now;

  let step = 0;
  let backgroundTurns = 0;
  let moves = 0;
  let unfinished = 0;
  let working = 0;
  let backgroundRan = false;
  /** @type {Set<WorkTask>} The step's that have not ended. */
  const pending = new Set();
  /** @type {Map<number, {kind: string, count: number, last: number}>} The places in the code where it started any. */
  const sites = new Map();
  /** @type {Set<number>} The places whose work was waited for in vain. */
  const endless = new Set();

  /** A number for the calling stack. Keeping the text would add to the heap that is being measured. */
  const callSite = () => {
    const stack = String(new Error().stack);
    let hash = 0;
    for (let i = 0; i < stack.length; i++) hash = (hash * 31 + stack.charCodeAt(i)) | 0;
    return hash;
  };

  const settled = Promise.resolve();
  const countDown = () => {
    if (--backgroundTurns > 0) settled.then(countDown);
  };
  let isInBackground = false;
  const runsInBackground = () => isInBackground && backgroundTurns > 0;

  /** @param {WorkTask} task */
  const isLoop = ({ kind, site }) =>
    kind === "interval" || (CALLBACK_KINDS.includes(kind) && (sites.get(site)?.count ?? 0) > 1);

  /** @type {Work} */
  const work = {
    runsInBackground,

    start(kind, farOffMs) {
      ortmemProbe.installClasses();
      unfinished++;
      if (!CALLBACK_KINDS.includes(kind)) working++;
      const task = { kind, step: BACKGROUND, site: 0, farOffMs, hasEnded: false };
      if (runsInBackground()) return task;
      task.site = callSite();
      if (endless.has(task.site)) return task;
      pending.add(task);
      if (farOffMs) return task;
      task.step = step;
      sites.set(task.site, { kind, count: (sites.get(task.site)?.count ?? 0) + 1, last: now() });
      if (!isLoop(task)) moves++;
      return task;
    },

    resume(task) {
      isInBackground = task.step !== step;
      if (isInBackground) {
        backgroundRan = true;
        if (backgroundTurns === 0) settled.then(countDown);
        backgroundTurns = PROMISE_DEPTH;
      } else if (!isLoop(task)) {
        moves++;
      }
    },

    end(task) {
      if (!task || task.hasEnded) return;
      task.hasEnded = true;
      unfinished--;
      if (!CALLBACK_KINDS.includes(task.kind)) working--;
      pending.delete(task);
    },
  };
  ortmemProbe.work = work;

  ortmemProbe.beginStep = () => {
    step++;
    backgroundRan = false;
    pending.clear();
    sites.clear();
    ortmemProbe.emit("begin-step");
  };

  ortmemProbe.workState = async (ignoresLoops) => {
    ortmemProbe.installClasses();
    await work.deliverMessages?.();
    const awaited = [...pending].filter((task) => !task.farOffMs && !(ignoresLoops && isLoop(task)));
    return {
      pending: [...new Set(awaited.map(({ kind }) => kind))],
      moves,
      is_working: working > 0,
      is_dormant: !unfinished,
    };
  };

  ortmemProbe.abandonWork = (onlyLoops) => {
    const kinds = new Set();
    for (const task of pending) {
      if (task.farOffMs || (onlyLoops && !isLoop(task))) continue;
      endless.add(task.site);
      kinds.add(task.kind);
      task.step = BACKGROUND;
      pending.delete(task);
    }
    // A cycle of several calls has only one of them pending at a time.
    for (const [site, { kind, count, last }] of onlyLoops ? [] : sites) {
      if (count === 1 || now() - last > RECENT_MS) continue;
      endless.add(site);
      kinds.add(kind);
    }
    return [...kinds];
  };

  ortmemProbe.endStep = () => {
    const farOff = [...pending].flatMap(({ farOffMs }) => farOffMs ?? []);
    /** @type {StepSigns} A realm that has never begun a step was made in this one. */
    const signs = { code_ran: step === 0 || sites.size > 0, background_ran: backgroundRan };
    if (farOff.length) signs.far_off_ms = farOff.reduce((least, delay) => Math.min(least, delay));
    ortmemProbe.emit("end-step", signs);
    return signs;
  };
}
