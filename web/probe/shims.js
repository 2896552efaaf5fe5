// Puts back the one removed browser API that some ort-web versions (1.17, 1.18) cannot start without.
if (globalThis.GPUAdapter && !("requestAdapterInfo" in GPUAdapter.prototype)) {
  Object.defineProperty(GPUAdapter.prototype, "requestAdapterInfo", {
    configurable: true,
    writable: true,
    async value() {
      return this.info;
    },
  });
}
