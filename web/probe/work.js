// Follows the work that a step starts in this realm, so that the step can last until that work is done.
//
// A task is a timer, a request or the like. It belongs to the step in which it was started, unless the callback of a
// background task started it. A "move" is any start or callback of one of the step's tasks, and a "site" is the place
// in the code that starts a task. `work-sources.js` says which calls start a task. Nothing is followed before the
// signal "follow-work".
{
  const BACKGROUND = -1;
  // No hook tells where a callback's promise jobs end. Jobs deeper than this count as the step's work, which is the
  // safe side.
  const PROMISE_DEPTH = 48;
  const RECENT_MS = 1000;
  // A longer timer is deferred work, and is not awaited. A debounce or a retry is shorter, while a toast, a session's
  // expiry or a request's deadline is longer.
  const FAR_OFF_MS = 2500;
  const MAX_EVENTS = 200;
  /** How many stack frames identify a site. The first frame is the probe's wrapper. */
  const SITE_DEPTH = 7;
  /** What a clock or an animation is made of. */
  const LOOP_KINDS = ["timer", "interval", "animation frame", "idle callback", "message"];
  const now = Date.now;

  let step = 0;
  /** @type {WorkTask | undefined} The task whose callback is running, where that is known. */
  let running;
  let turnsLeft = 0;
  let backgroundRan = false;
  let hasWorked = false;
  /** The longest delay among the background's timers that have fired since it was last asked for. */
  let tickMs = 0;
  /** @type {Map<string, number>} How often each event has come in this step. */
  const events = new Map();
  const counts = { moves: 0, movesOutsideLoops: 0, unfinished: 0, farOff: 0, working: 0 };
  /** @type {Set<WorkTask>} The step's tasks that have not ended. */
  const pending = new Set();
  /** @type {Map<number, WorkSite>} The places in the code where the step started tasks. */
  const sites = new Map();
  /** @type {Set<number>} The places whose tasks outlasted the timeout. They are background, whoever starts them. */
  const endless = new Set();
  /** @type {Set<number>} The places of loops that were going on outside any step. They are background too. */
  const clocks = new Set();

  const settled = Promise.resolve();
  const countDown = () => {
    if (--turnsLeft > 0) settled.then(countDown);
    else running = undefined;
  };

  /** @param {{kind: string, site: number}} task */
  const isLoop = ({ kind, site }) =>
    kind === "interval" || (LOOP_KINDS.includes(kind) && (sites.get(site)?.count ?? 0) > 1);

  /** @param {WorkTask} task */
  const move = (task) => {
    counts.moves++;
    if (!isLoop(task)) counts.movesOutsideLoops++;
  };

  /** @param {WorkTask} task @param {1 | -1} change */
  const count = ({ kind, farOffUntil }, change) => {
    counts.unfinished += change;
    if (farOffUntil) counts.farOff += change;
    if (!LOOP_KINDS.includes(kind)) counts.working += change;
  };

  /** @type {Work} */
  const work = {
    runsInBackground: () => running !== undefined && running.step !== step,

    deferred: [],

    notice(event) {
      if (events.size < MAX_EVENTS || events.has(event)) events.set(event, (events.get(event) ?? 0) + 1);
    },

    start(kind, delayMs = 0, entry = ortmemProbe.call) {
      ortmemProbe.installClasses();
      const farOffUntil = delayMs > FAR_OFF_MS ? now() + delayMs : undefined;
      const task = { kind, step: BACKGROUND, site: 0, delayMs, farOffUntil, hasEnded: false };
      count(task, 1);
      if (work.runsInBackground()) return task;
      task.site = ortmemProbe.hashOf(ortmemProbe.stack(SITE_DEPTH, entry));
      hasWorked ||= !clocks.has(task.site);
      if (endless.has(task.site) || clocks.has(task.site)) return task;
      pending.add(task);
      if (farOffUntil && kind === "interval") return task;
      task.step = step;
      if (farOffUntil) return task;
      const before = sites.get(task.site)?.count ?? 0;
      sites.set(task.site, { kind, count: before + 1, last: now(), hasParent: running !== undefined });
      move(task);
      return task;
    },

    resume(task) {
      running = task;
      if (turnsLeft === 0) settled.then(countDown);
      turnsLeft = PROMISE_DEPTH;
      if (task.step === step) move(task);
      else [backgroundRan, tickMs] = [true, Math.max(tickMs, task.delayMs || 0)];
    },

    end(task) {
      if (!task || task.hasEnded) return;
      task.hasEnded = true;
      count(task, -1);
      pending.delete(task);
      if (!LOOP_KINDS.includes(task.kind)) work.notice(`end of ${task.kind}`);
    },
  };
  ortmemProbe.work = work;

  ortmemProbe.beginStep = () => {
    step++;
    [backgroundRan, hasWorked, tickMs] = [false, false, 0];
    pending.clear();
    sites.clear();
    events.clear();
    ortmemProbe.emit("begin-step");
  };

  ortmemProbe.beginRest = () => ortmemProbe.emit("begin-rest");

  ortmemProbe.workState = (ignoresLoops) => {
    ortmemProbe.installClasses();
    // A headless page that has nothing to draw gets no idle period until its next frame.
    if (document && [...pending].some(({ kind }) => kind === "idle callback")) ortmemProbe.render();
    return (work.deliverMessages?.() ?? Promise.resolve()).then(() => stateOfWork(ignoresLoops));
  };

  /** @param {boolean} ignoresLoops @returns {WorkState} */
  const stateOfWork = (ignoresLoops) => {
    const awaited = [...pending].filter((task) => !task.farOffUntil && !(ignoresLoops && isLoop(task)));
    return {
      pending: [...new Set(awaited.map(({ kind }) => kind))],
      moves: ignoresLoops ? counts.movesOutsideLoops : counts.moves,
      is_working: counts.working > 0,
      is_dormant: counts.unfinished === 0,
    };
  };

  /**
   * Describes a far-off task. An interval never ends, so it is reported with its period.
   * @param {WorkTask} task @returns {Deferred[]}
   */
  const asDeferred = ({ kind, farOffUntil, delayMs }) =>
    farOffUntil
      ? [kind === "interval" ? { kind, period_ms: delayMs } : { kind, ms: Math.max(1, farOffUntil - now()) }]
      : [];

  ortmemProbe.lateState = () => {
    const deferred = [...[...pending].flatMap(asDeferred), ...work.deferred.flatMap((list) => list())];
    const isDormant = counts.unfinished === counts.farOff && !work.hasOpenedSocket;
    const state = {
      pending: stateOfWork(false).pending,
      counts: Object.fromEntries(events),
      deferred,
      tick_ms: tickMs,
      is_dormant: isDormant && deferred.every(({ kind }) => kind === "timer" || kind === "interval"),
    };
    tickMs = 0;
    return state;
  };

  /**
   * The sites with a pending task, or one that repeated a moment ago. A cycle has only one of its calls pending at a
   * time.
   */
  const activeSites = () => {
    const awaited = new Set([...pending].map(({ site }) => site));
    return [...sites].filter(([site, { count, last }]) => awaited.has(site) || (count > 1 && now() - last < RECENT_MS));
  };

  ortmemProbe.abandonWork = () => {
    const active = activeSites();
    for (const [site] of active) endless.add(site);
    for (const task of pending) {
      task.step = BACKGROUND;
      if (!task.farOffUntil) pending.delete(task);
    }
    return active.map(([, { kind }]) => kind);
  };

  // A loop that goes through a message, as React's effects do, loses its parent and would seem to belong to each step.
  ortmemProbe.rememberLoops = () => {
    for (const [site, { kind, hasParent }] of activeSites()) {
      if (!hasParent && kind !== "interval" && isLoop({ kind, site })) clocks.add(site);
    }
  };

  ortmemProbe.endStep = () => {
    /** @type {StepSigns} A realm that has never begun a step was made in this one. */
    const signs = { code_ran: step === 0 || hasWorked, worked: step === 0 || hasWorked, background_ran: backgroundRan };
    ortmemProbe.emit("end-step", signs);
    return signs;
  };
}
