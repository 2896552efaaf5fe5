// The calls that set work going. See `work.js`.
ortmemProbe.on("follow-work", () => {
  // A new worker counts as work for this long, since until then ortmem may not know of it and so would not ask it.
  const WORKER_START_MS = 100;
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
  const part = ortmemProbe.part();

  /** @param {WorkTask} task */
  const finish = (task) => {
    work.end(task);
    work.resume(task);
  };

  /**
   * A separate function, so that its closure keeps nothing else alive.
   * @param {WorkTask} task @param {Function} callback @param {() => void} [forget]
   */
  const resuming = (task, callback, forget) => {
    const begin = () => {
      forget?.();
      work.resume(task);
      ortmemProbe.emit("callback", callback);
    };
    return ortmemProbe.callback([{ part, begin, awaits: false }], callback);
  };

  /** @param {string} request @param {string} cancel @param {string} kind @param {Map<number, WorkTask>} tasks by id */
  const followCallbacks = (request, cancel, kind, tasks = new Map()) => {
    const hasDelay = request.startsWith("set");
    /** @param {number} id */
    const forget = (id) => {
      work.end(tasks.get(id));
      tasks.delete(id);
    };
    ortmemProbe.intercept(globalThis, request, (args) => {
      if (typeof args[0] !== "function") return undefined;
      // An object's `valueOf` is the page's code, so such a delay counts as a short one.
      const delay = hasDelay && !safe.isObject(args[1]) && typeof args[1] !== "symbol" ? Number(args[1]) : 0;
      const task = work.start(kind, delay);
      let id = 0;
      ortmemProbe.emit("callback", args[0]);
      args[0] = resuming(task, args[0], kind === "interval" ? undefined : () => forget(id));
      return (result, hasFailed) => {
        if (hasFailed) return work.end(task);
        id = result;
        return tasks.set(id, task);
      };
    });
    ortmemProbe.intercept(globalThis, cancel, (args) => {
      const id = ortmemProbe.primitive(args, 0);
      return (_, hasFailed) => hasFailed || forget(Number(id.value));
    });
  };
  const timers = new Map(); // either function clears either kind
  followCallbacks("setTimeout", "clearTimeout", "timer", timers);
  followCallbacks("setInterval", "clearInterval", "interval", timers);
  followCallbacks("requestAnimationFrame", "cancelAnimationFrame", "animation frame");
  followCallbacks("requestIdleCallback", "cancelIdleCallback", "idle callback");

  /** @param {any} owner @param {string} names @param {string} kind */
  const followPromises = (owner, names, kind) => {
    const begin = () => {
      const task = work.start(kind);
      return () => finish(task);
    };
    for (const name of names.split(" ")) ortmemProbe.interceptAsync(owner, name, begin);
  };
  followPromises(globalThis, "fetch", "request");
  followPromises(globalThis, "createImageBitmap", "media call");
  followPromises(
    globalThis.WebAssembly,
    "compile compileStreaming instantiate instantiateStreaming",
    "wasm compilation",
  );
  for (const [kind, classes] of Object.entries(PROMISES)) {
    for (const [name, methods] of Object.entries(classes)) {
      ortmemProbe.withClass(name, ({ prototype }) => followPromises(prototype, methods, kind));
    }
  }
  ortmemProbe.withClass("ReadableStream", (Stream) => {
    const iterator = safe.members(Stream.prototype, "values").values?.(new Stream());
    followPromises(iterator && Object.getPrototypeOf(iterator), "next", "stream");
  });

  /** @param {string} kind @param {EventTarget} target @param {string[]} ends the events, one of which will come */
  const followEvents = (kind, target, ends) => {
    const task = work.start(kind);
    const ended = ortmemProbe.guarded(() => {
      for (const type of ends) dom.removeEventListener(target, type, ended);
      finish(task);
    });
    for (const type of ends) dom.addEventListener(target, type, ended);
  };
  ortmemProbe.withClass("XMLHttpRequest", ({ prototype, DONE }) => {
    const { readyState } = safe.members(prototype, "readyState");
    ortmemProbe.intercept(prototype, "send", (_, request) => (__, hasFailed) => {
      if (!hasFailed && readyState(request) !== DONE) followEvents("request", request, ["loadend"]);
    });
  });
  ortmemProbe.withClass("FileReader", ({ prototype }) => {
    for (const name of ["readAsArrayBuffer", "readAsDataURL", "readAsText"]) {
      ortmemProbe.observe(prototype, name, (_, reader) => followEvents("storage", reader, ["loadend"]));
    }
  });
  ortmemProbe.withClass("IDBFactory", ({ prototype }) => {
    ortmemProbe.observe(prototype, "open", (request) => followEvents("storage", request, ["success", "error"]));
  });
  ortmemProbe.withClass("IDBDatabase", ({ prototype }) => {
    ortmemProbe.observe(prototype, "transaction", (made) => followEvents("storage", made, ["complete", "abort"]));
  });

  ortmemProbe.intercept(globalThis.HTMLCanvasElement?.prototype, "toBlob", (args) => {
    if (typeof args[0] !== "function") return undefined;
    const task = work.start("media call");
    args[0] = resuming(task, args[0], () => work.end(task));
    return (_, hasFailed) => hasFailed && work.end(task);
  });

  // A receiver handles a message before it answers `workState`, so it is enough to count sending as a move.
  const sent = () => work.end(work.start("message"));
  // A window's postMessage() must not be wrapped, since its caller becomes the message's `source`. So a message to a
  // window counts when it is read.
  if (!document) ortmemProbe.intercept(globalThis, "postMessage", sent);
  ortmemProbe.observe(globalThis.MessageEvent?.prototype, "get data", (_, event) => {
    const target = dom.target(event);
    work.notice(`message to ${safe.field(target, Symbol.toStringTag)}`);
    if (document && target === globalThis) sent();
  });
  for (const name of ["Worker", "MessagePort", "BroadcastChannel"]) {
    ortmemProbe.withClass(name, ({ prototype }) => ortmemProbe.intercept(prototype, "postMessage", sent));
  }
  ortmemProbe.observe(globalThis, "Worker", () => {
    const task = work.start("worker");
    ortmemProbe.after(WORKER_START_MS, () => work.end(task));
  });

  for (const name of ["WebSocket", "EventSource"]) {
    ortmemProbe.withClass(name, () => ortmemProbe.observe(globalThis, name, () => (work.hasOpenedSocket = true)));
  }

  // A worklet has no channels.
  ortmemProbe.withClass("MessageChannel", (Channel) => {
    const channels = safe.members(Channel.prototype, "port1 port2");
    const ports = safe.members(safe.field(globalThis, "MessagePort").prototype, "start close postMessage");
    work.deliverMessages = () =>
      new Promise((resolve) => {
        const channel = new Channel();
        const port = channels.port1(channel);
        const arrived = () => {
          dom.removeEventListener(port, "message", arrived);
          ports.close(port);
          resolve(undefined);
        };
        dom.addEventListener(port, "message", arrived);
        ports.start(port);
        ports.postMessage(channels.port2(channel), 0);
      });
  });
});
