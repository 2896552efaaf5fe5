// Finds the wasm memories and the Blobs of a plain tab, which no tool of the browser's lists.
// (`Runtime.queryObjects` would find the memories, but it crashes on a page that has a `WebAssembly.Table`.)
// Only the measurement of truths loads this file. It calls the function with whether the page has threads.

// biome-ignore lint/correctness/noUnusedVariables: gauges.py appends the call
function installGauges(hasThreads) {
  const memories = [];
  const blobSizes = new Map();

  function note(made) {
    const exported = (made.instance ?? made).exports ?? { made };
    for (const memory of Object.values(exported)) {
      const isNew = memory instanceof WebAssembly.Memory && !memories.some((known) => known.deref() === memory);
      if (isNew) memories.push(new WeakRef(memory));
    }
    return made;
  }

  for (const name of ["Memory", "Instance"]) {
    WebAssembly[name] = new Proxy(WebAssembly[name], { construct: (Type, values) => note(new Type(...values)) });
  }
  for (const name of ["instantiate", "instantiateStreaming"]) {
    const original = WebAssembly[name];
    WebAssembly[name] = (...values) => original(...values).then(note);
  }

  const { createObjectURL, revokeObjectURL } = URL;
  URL.createObjectURL = (blob) => {
    const url = createObjectURL(blob);
    blobSizes.set(url, blob.size);
    return url;
  };
  URL.revokeObjectURL = (url) => {
    blobSizes.delete(url);
    revokeObjectURL(url);
  };

  // Threads share the page's memory, so only other workers need gauges of their own.
  if (globalThis.Worker && !hasThreads) {
    globalThis.Worker = new Proxy(Worker, {
      construct(Type, [url, options]) {
        const script = `(${installGauges})(false); importScripts(${JSON.stringify(new URL(url, location.href))});`;
        return new Type(createObjectURL(new Blob([script], { type: "text/javascript" })), options);
      },
    });
  }

  // A wasm memory starts as zeros and grows in large jumps. Counting the blocks of 1 KiB that are not all zeros
  // shows growth between those jumps, whichever allocator the module has.
  function writtenBytes(buffer) {
    const words = new Int32Array(buffer);
    let bytes = 0;
    for (let index = 0; index < words.length; index++) {
      if (words[index]) {
        bytes += 1024;
        index |= 255;
      }
    }
    return bytes;
  }

  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  globalThis.readGauges = () => {
    const buffers = memories.flatMap((memory) => memory.deref()?.buffer ?? []);
    return {
      wasm_size: sum(buffers.map((buffer) => buffer.byteLength)),
      wasm_written: sum(buffers.map(writtenBytes)),
      blobs: sum([...blobSizes.values()]),
      own_counter: globalThis.corpus?.ownCounter?.(),
    };
  };
}
