// Puts back the one removed browser API that some ort-web versions (1.17, 1.18) cannot start without.
ortmemProbe.withApi("gpu", () => {
  if ("requestAdapterInfo" in GPUAdapter.prototype) return;
  Object.defineProperty(GPUAdapter.prototype, "requestAdapterInfo", {
    configurable: true,
    writable: true,
    async value() {
      return this.info;
    },
  });
});
