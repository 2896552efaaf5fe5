// Each project of this folder gets a copy of this file in its `src`.
export function remember() {
  return URL.createObjectURL(new Blob([new Uint8Array(65536)]));
}
