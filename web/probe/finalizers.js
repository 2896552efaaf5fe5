// Wrappers around wasm objects, such as wasm-bindgen's, free them from a FinalizationRegistry. Its callbacks come in
// tasks of their own, some time after a collection.
{
  ortmemProbe.observe(FinalizationRegistry.prototype, "register", () => ortmemProbe.note("finalizers"));

  // V8 runs one registry's callbacks in each task.
  const { turn } = ortmemProbe;
  ortmemProbe.finalize = () => turn().then(turn).then(turn);
}
