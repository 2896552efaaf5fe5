// ffmpeg.wasm loses a part of its stack in each exec(). With ?renew, each tenth step loads the module anew.
import { FFmpeg } from "@ffmpeg/ffmpeg";
import { here, onStep } from "./page.js";

const ffmpeg = new FFmpeg();
async function load() {
  const core = `${here}ffmpeg-core`;
  await ffmpeg.load({ classWorkerURL: `${here}ffmpeg-worker.js`, coreURL: `${core}.js`, wasmURL: `${core}.wasm` });
  await ffmpeg.exec(["-f", "lavfi", "-i", "testsrc=size=64x48:rate=2:duration=1", "film.avi"]);
}
await load();

onStep(async (step) => {
  if (location.search === "?renew" && step % 10 === 9) {
    ffmpeg.terminate();
    await load();
  }
  await ffmpeg.exec(["-i", "film.avi", "-vf", "scale=32:-1", "-frames:v", "1", "still.png"]);
  await ffmpeg.deleteFile("still.png");
  return step;
});
