// Tracks what a step has started for later: sounds, animations and requests over a WebSocket. See `work.js`.
//
// A step does not wait for these at first. They make the watch for late work longer, and the watch shows whether any
// work follows them. None gets a listener, since a listener would keep it alive.
ortmemProbe.on("follow-work", () => {
  // An audio context needs a moment to start, and one that never does must not hold up a step.
  const AUDIO_START_MS = 1000;
  const MAX_SOUNDS = 64;
  const { work } = ortmemProbe;

  /** @type {Array<() => number>} For each of the step's sounds, the milliseconds that are left of it. */
  let sounds = [];
  /** @type {Array<WeakRef<object>>} The sockets that the step has sent on, and that have not answered. */
  let asked = [];
  let stepBegan = 0;
  ortmemProbe.on("begin-step", () => {
    [sounds, asked, stepBegan] = [[], [], Date.now()];
  });
  const belongsToStep = () => stepBegan > 0 && !work.runsInBackground();

  /** @param {unknown} socket */
  const answered = (socket) => {
    if (asked.length) asked = asked.filter((each) => each.deref() !== socket);
  };
  ortmemProbe.withClass("WebSocket", ({ prototype }) => {
    ortmemProbe.observe(prototype, "send", (_, socket) => {
      answered(socket);
      if (belongsToStep()) asked.push(new WeakRef(socket));
    });
    ortmemProbe.observe(prototype, "close", (_, socket) => answered(socket));
  });
  ortmemProbe.observe(globalThis.MessageEvent?.prototype, "get data", (_, event) => answered(dom.target(event)));
  work.deferred.push(() => asked.map(() => ({ kind: "WebSocket answer", ms: 0 })));

  if (!document) return;

  const nodes = safe.members(safe.prototypeOf("AudioNode"), "context");
  const contexts = safe.members(safe.prototypeOf("BaseAudioContext"), "currentTime");
  const sources = safe.members(safe.prototypeOf("AudioBufferSourceNode"), "buffer loop playbackRate");
  const buffers = safe.members(safe.prototypeOf("AudioBuffer"), "duration");
  const parameters = safe.members(safe.prototypeOf("AudioParam"), "value");
  const media = safe.members(HTMLMediaElement.prototype, "paused loop duration currentTime playbackRate");

  /**
   * A separate function, so that its closure keeps no audio node alive.
   * @param {WeakRef<object>} context @param {number} end by its clock
   */
  const untilAudioTime = (context, end) => {
    const left = () => {
      const alive = context.deref();
      return alive ? 1000 * (end - contexts.currentTime(alive)) : 0;
    };
    const latest = Date.now() + left() + AUDIO_START_MS;
    return () => Math.min(left(), latest - Date.now());
  };
  /** @param {object} node @param {unknown} when @param {number} seconds */
  const endsAfter = (node, when, seconds) => {
    const context = nodes.context(node);
    const start = Math.max(typeof when === "number" ? when : 0, contexts.currentTime(context));
    if (belongsToStep()) sounds = [...sounds.slice(-MAX_SOUNDS), untilAudioTime(new WeakRef(context), start + seconds)];
  };
  ortmemProbe.observe(safe.prototypeOf("AudioBufferSourceNode"), "start", (_, node, [when]) => {
    const [buffer, speed] = [sources.buffer(node), parameters.value(sources.playbackRate(node))];
    if (buffer && !sources.loop(node)) endsAfter(node, when, buffers.duration(buffer) / (speed || 1));
  });
  ortmemProbe.observe(safe.prototypeOf("AudioScheduledSourceNode"), "stop", (_, node, [when]) => {
    if (when) endsAfter(node, when, 0);
  });

  /**
   * The milliseconds left of a media element. Its length is not known while it loads, and a live stream has none.
   * @param {object | undefined} element
   */
  const leftOfMedia = (element) => {
    if (!element || media.paused(element) || media.loop(element)) return 0;
    const seconds = (media.duration(element) - media.currentTime(element)) / (media.playbackRate(element) || 1);
    return Number.isNaN(seconds) ? 1 : Number.isFinite(seconds) ? 1000 * seconds : 0;
  };
  /**
   * A separate function, so that its closure does not keep the element alive.
   * @param {WeakRef<object>} element
   */
  const untilMediaEnds = (element) => () => leftOfMedia(element.deref());
  ortmemProbe.observe(HTMLMediaElement.prototype, "play", (_, element) => {
    if (belongsToStep()) sounds = [...sounds.slice(-MAX_SOUNDS), untilMediaEnds(new WeakRef(element))];
  });
  work.deferred.push(() => {
    /** @param {object} element */
    const hasJustBegun = (element) => 1000 * media.currentTime(element) <= Date.now() - stepBegan;
    const autoplaying = dom.all(document, "audio[autoplay], video[autoplay]").filter(hasJustBegun);
    const left = [...sounds.map((each) => each()), ...autoplaying.map(leftOfMedia)];
    return left.filter((ms) => ms > 0).map((ms) => ({ kind: "sound", ms }));
  });

  const { getAnimations } = safe.members(Document.prototype, "getAnimations");
  const animations = safe.members(Animation.prototype, "playState effect currentTime");
  const effects = safe.members(AnimationEffect.prototype, "getComputedTiming");
  const requestFrame = safe.unwrapped(globalThis.requestAnimationFrame);
  let awaitsFrame = false;
  let wasAnimating = false;
  work.deferred.push(() => {
    const running = /** @type {object[]} */ (getAnimations(document)).filter(
      (each) => animations.playState(each) === "running" && animations.effect(each),
    );
    const left = running.map(
      (each) => effects.getComputedTiming(animations.effect(each)).endTime - animations.currentTime(each),
    );
    // An animation that is driven by scrolling has no duration.
    const ending = left.filter((ms) => !Number.isNaN(ms));
    const isAnimating = ending.some(Number.isFinite);
    // The page hears of an animation's end only with the next frame.
    if (wasAnimating && !isAnimating) {
      awaitsFrame = true;
      Reflect.apply(requestFrame, globalThis, [() => (awaitsFrame = false)]);
    }
    wasAnimating = isAnimating;
    const found = ending.map((ms) => (Number.isFinite(ms) ? { kind: "animation", ms } : { kind: "spinner" }));
    return awaitsFrame ? [...found, { kind: "animation", ms: 0 }] : found;
  });
});
