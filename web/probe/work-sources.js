// The calls that set work going. See `work.js`.
ortmemProbe.on("follow-work", () => {
  // A debounce or a retry is shorter. A toast, a session's expiry or a request's deadline is longer.
  const FAR_OFF_MS = 2500;
  // Until then a new worker may not be known to whoever asks each realm for its work.
  const WORKER_START_MS = 100;
  // An answer may come in parts, as a model's tokens do.
  const ANSWER_GAP_MS = 200;
  /** @type {Record<string, Record<string, string>>} By kind of work and class, the methods that return a promise. */
  const PROMISES = {
    request: { Response: "arrayBuffer blob bytes formData json text" },
    stream: { ReadableStreamDefaultReader: "read", ReadableStreamBYOBReader: "read", ReadableStream: "pipeTo" },
    storage: {
      Blob: "arrayBuffer bytes text",
      Cache: "add addAll delete keys match matchAll put",
      CacheStorage: "delete has keys match open",
      StorageManager: "getDirectory",
      FileSystemDirectoryHandle: "getDirectoryHandle getFileHandle removeEntry",
      FileSystemFileHandle: "createSyncAccessHandle createWritable getFile",
      FileSystemWritableFileStream: "write close",
    },
    "GPU call": {
      GPU: "requestAdapter",
      GPUAdapter: "requestDevice",
      GPUDevice: "createComputePipelineAsync createRenderPipelineAsync popErrorScope",
      GPUBuffer: "mapAsync",
      GPUQueue: "onSubmittedWorkDone",
      ML: "createContext",
      MLContext: "createTensor readTensor",
      MLGraphBuilder: "build",
    },
    "media call": {
      BaseAudioContext: "decodeAudioData",
      OfflineAudioContext: "startRendering",
      HTMLImageElement: "decode",
      OffscreenCanvas: "convertToBlob",
      MediaDevices: "getUserMedia",
      Worklet: "addModule",
    },
    task: { Scheduler: "postTask yield", SubtleCrypto: "decrypt digest encrypt", LockManager: "request" },
  };

  const { work } = ortmemProbe;
  const scope = /** @type {any} */ (globalThis);
  const { setTimeout, MessageChannel } = scope;
  const listen = scope.EventTarget?.prototype.addEventListener;

  /** @param {any} owner @param {string} name @param {(call: (args: any[]) => any, args: any[], self: any) => any} around */
  const intercept = (owner, name, around) => {
    if (typeof owner?.[name] !== "function") return;
    owner[name] = new Proxy(owner[name], {
      apply: (target, self, args) => around((given) => Reflect.apply(target, self, given), args, self),
    });
  };

  /** @param {WorkTask} task */
  const finish = (task) => {
    work.end(task);
    work.resume(task);
  };

  /**
   * Apart, so that it closes over nothing else. A heap snapshot is read past it by the name `ortmemCallback`.
   * @param {WorkTask} task @param {Function} ortmemCallback @param {() => void} [forget]
   */
  const resuming = (task, ortmemCallback, forget) =>
    /** @this {unknown} @param {unknown[]} args */
    function (...args) {
      forget?.();
      work.resume(task);
      ortmemProbe.emit("callback", ortmemCallback);
      return Reflect.apply(ortmemCallback, this, args);
    };

  /** @param {string} request @param {string} cancel @param {string} kind @param {Map<number, WorkTask>} tasks by id */
  const followCallbacks = (request, cancel, kind, tasks = new Map()) => {
    /** @param {number} id */
    const forget = (id) => {
      work.end(tasks.get(id));
      tasks.delete(id);
    };
    intercept(scope, request, (call, args) => {
      const [callback, delay, ...rest] = args;
      if (typeof callback !== "function") return call(args);
      const task = work.start(kind, request.startsWith("set") && delay > FAR_OFF_MS ? Number(delay) : undefined);
      let id = 0;
      ortmemProbe.emit("callback", callback);
      id = call([resuming(task, callback, kind === "interval" ? undefined : () => forget(id)), delay, ...rest]);
      tasks.set(id, task);
      return id;
    });
    ortmemProbe.observe(scope, cancel, (_, __, [id]) => forget(Number(id)));
  };
  const timers = new Map(); // either function clears either kind
  followCallbacks("setTimeout", "clearTimeout", "timer", timers);
  followCallbacks("setInterval", "clearInterval", "interval", timers);
  ortmemProbe.emit("timers-followed");
  followCallbacks("requestAnimationFrame", "cancelAnimationFrame", "animation frame");
  followCallbacks("requestIdleCallback", "cancelIdleCallback", "idle callback");

  /** Where no protocol tells of requests. @param {any} asked @param {Promise<Response>} answer */
  const tellIfItFails = (asked, answer) => {
    const url = URL.parse?.(`${asked?.url ?? asked}`, location.href);
    if (!url || url.origin === location.origin) return; // its server knows
    answer.then(
      ({ ok, status }) => ok || ortmemProbe.emit("fetch-failed", url.href, `answered ${status}`),
      ({ name }) => name === "AbortError" || ortmemProbe.emit("fetch-failed", url.href),
    );
  };

  /** The caller gets a new promise, so that a rejection which it does not handle is still reported. @param {any} owner @param {string} names @param {string} kind */
  const followPromises = (owner, names, kind) => {
    for (const name of names.split(" ")) {
      intercept(owner, name, (call, args) => {
        if (name === "fetch") ortmemProbe.emit("fetch", args[0]);
        const result = call(args);
        const task = work.start(kind);
        if (name === "fetch" && globalThis.ortmemPlace) tellIfItFails(args[0], result);
        return Promise.resolve(result).finally(() => finish(task));
      });
    }
  };
  followPromises(scope, "fetch", "request");
  followPromises(scope, "createImageBitmap", "media call");
  followPromises(WebAssembly, "compile compileStreaming instantiate instantiateStreaming", "wasm compilation");
  for (const [kind, classes] of Object.entries(PROMISES)) {
    for (const [name, methods] of Object.entries(classes)) {
      ortmemProbe.withClass(name, ({ prototype }) => followPromises(prototype, methods, kind));
    }
  }
  ortmemProbe.withClass("ReadableStream", (Stream) => {
    const iterator = new Stream().values?.();
    followPromises(iterator && Object.getPrototypeOf(iterator), "next", "stream");
  });

  /** @param {string} kind @param {EventTarget} target @param {string[]} ends the events, one of which will come */
  const followEvents = (kind, target, ends) => {
    const task = work.start(kind);
    const listening = new AbortController();
    const ended = () => {
      listening.abort();
      finish(task);
    };
    for (const type of ends) listen.call(target, type, ended, { signal: listening.signal });
  };
  ortmemProbe.withClass("XMLHttpRequest", ({ prototype }) => {
    ortmemProbe.observe(prototype, "send", (_, request) => {
      if (request.readyState !== request.DONE) followEvents("request", request, ["loadend"]);
    });
  });
  ortmemProbe.withClass("FileReader", ({ prototype }) => {
    for (const name of ["readAsArrayBuffer", "readAsDataURL", "readAsText"]) {
      ortmemProbe.observe(prototype, name, (_, reader) => followEvents("storage", reader, ["loadend"]));
    }
  });
  ortmemProbe.withClass("IDBFactory", ({ prototype }) => {
    ortmemProbe.observe(prototype, "open", (request) => followEvents("storage", request, ["success", "error"]));
    ortmemProbe.observe(IDBDatabase.prototype, "transaction", (made) =>
      followEvents("storage", made, ["complete", "abort"]),
    );
  });

  /** @type {WeakMap<object, {task: WorkTask, messages: number}>} The answer that each socket owes. */
  const owed = new WeakMap();
  let hasStepped = false; // what a page sends as it loads, such as a subscription, often gets no answer
  ortmemProbe.on("begin-step", () => {
    hasStepped = true;
  });
  ortmemProbe.withClass("WebSocket", ({ prototype }) => {
    ortmemProbe.observe(prototype, "send", (_, socket) => {
      const isOurs = globalThis.ortmemPlace && socket.url.includes(new URL(ortmemPlace.channel).pathname);
      if (!hasStepped || isOurs || work.runsInBackground()) return;
      work.end(owed.get(socket)?.task);
      owed.set(socket, { task: work.start("WebSocket answer"), messages: 0 });
    });
    ortmemProbe.observe(prototype, "close", (_, socket) => work.end(owed.get(socket)?.task));
  });
  // A listener of the probe's would keep a socket alive, so an answer counts as the page reads it.
  ortmemProbe.on("message-read", ({ target }) => {
    const answer = owed.get(target);
    if (!answer || answer.task.hasEnded) return;
    const heard = ++answer.messages;
    setTimeout(() => heard === answer.messages && work.end(answer.task), ANSWER_GAP_MS);
  });

  intercept(scope.HTMLCanvasElement?.prototype, "toBlob", (call, [callback, ...rest]) => {
    const task = work.start("media call");
    return call([resuming(task, callback, () => work.end(task)), ...rest]);
  });

  // Only an animation that the page waits for. The browser marks this promise as handled.
  const finished = scope.Animation && Object.getOwnPropertyDescriptor(Animation.prototype, "finished")?.get;
  if (finished) {
    Object.defineProperty(Animation.prototype, "finished", {
      get() {
        const [promise, task] = [finished.call(this), work.start("animation")];
        const ended = () => finish(task);
        promise.then(ended, ended);
        return promise;
      },
    });
  }

  // Whoever gets a message has it before answering `workState`, so it is enough that sending one is a move.
  const sent = () => work.end(work.start("message"));
  // A window's must stay as it is: its caller becomes the `source` of the message. So that counts as it is read.
  ortmemProbe.observe(!scope.document && scope, "postMessage", sent);
  ortmemProbe.on("message-read", (event) => scope.document && event.target === scope && sent());
  for (const name of ["Worker", "MessagePort", "BroadcastChannel"]) {
    ortmemProbe.withClass(name, ({ prototype }) => {
      if (name === "MessagePort") work.deliverMessages = messageTurn(prototype.postMessage);
      ortmemProbe.observe(prototype, "postMessage", sent);
    });
  }
  ortmemProbe.observe(scope, "Worker", () => {
    const task = work.start("worker");
    setTimeout(() => work.end(task), WORKER_START_MS);
  });

  /** @param {Function} post the browser's own */
  function messageTurn(post) {
    if (!MessageChannel) return undefined; // a worklet
    return () =>
      new Promise((resolve) => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => {
          port1.onmessage = null;
          port1.close();
          resolve(undefined);
        };
        post.call(port2, 0);
      });
  }
});
