// Wrappers around wasm objects, such as wasm-bindgen's, free them from a FinalizationRegistry. Its callbacks come in
// tasks of their own, some time after a collection.
{
  const { register } = FinalizationRegistry.prototype;
  ortmemProbe.whenCollected = (registry, ...args) => register.apply(registry, args);
  ortmemProbe.observe(FinalizationRegistry.prototype, "register", () => ortmemProbe.note("finalizers"));

  // V8 runs one registry's callbacks in each task.
  const TURNS = 3;
  const wait = /** @type {typeof setTimeout | undefined} */ (globalThis.setTimeout); // a worklet has none
  ortmemProbe.finalize = async () => {
    for (let turn = 0; wait && turn < TURNS; turn++) await new Promise((resolve) => wait(resolve, 1));
  };
}
