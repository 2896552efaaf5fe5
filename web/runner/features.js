// What this browser can do, by provider. Each function describes what it found, or throws.

export function wasm() {
  if (!crossOriginIsolated) throw new Error("Pages cannot be cross-origin isolated");
  return `with threads${"Suspending" in WebAssembly ? " and JSPI" : "; no JSPI"}`;
}

export async function webgpu() {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) throw new Error("There is no WebGPU adapter");
  const { vendor, architecture, description } = adapter.info;
  return [vendor, architecture, description].filter(Boolean).join(" ");
}

export async function webnn() {
  if (!("ml" in navigator)) throw new Error("There is no WebNN");
  await /** @type {any} */ (navigator.ml).createContext();
  return "a context can be made";
}
