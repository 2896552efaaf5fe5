// Gets hold of ort's Emscripten module, for its malloc. Import it before the first session is made.

let found;
Object.defineProperty(Object.prototype, "_malloc", {
  configurable: true,
  set(value) {
    found = this;
    Object.defineProperty(this, "_malloc", { value, writable: true, configurable: true, enumerable: true });
  },
});

export const emscriptenModule = () => found;
