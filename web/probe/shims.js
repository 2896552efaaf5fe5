// Puts back the one removed browser API that some ort-web versions (1.17, 1.18) cannot start without.
ortmemProbe.withClass("GPUAdapter", ({ prototype }) => {
  if (safe.ownerOf(prototype, "requestAdapterInfo")) return;
  safe.define(prototype, "requestAdapterInfo", {
    configurable: true,
    writable: true,
    /** @this {GPUAdapter} */
    async value() {
      return this.info;
    },
  });
});
