// libvips, built by Emscripten with threads. The mistake: an image is never deleted.
import { here, leaking, onStep, ownCounter, series } from "./page.js";

// Its threads load this same file, so it cannot be bundled.
const { default: Vips } = await import(`${here}vips-es6.js`);
const vips = await Vips({ dynamicLibraries: [] });
// The cache of 100 operations would fill during the steps, and a short run cannot tell that from a leak.
vips.Cache.max(0);
ownCounter(() => vips.Stats.mem());

onStep((step) => {
  const pixels = series(Uint8Array, 256 * 256 * 3, step);
  const image = vips.Image.newFromMemory(pixels, 256, 256, 3, vips.BandFormat.uchar); // leaks
  const blurred = image.gaussblur(2);
  const answer = blurred.avg();
  blurred.delete();
  if (!leaking) image.delete();
  return answer;
});
