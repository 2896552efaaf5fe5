// Makes a wasm memory in its first line, which only a probe that came before can see.
globalThis.memory = new WebAssembly.Memory({ initial: 16 });
globalThis.postMessage?.(0);
