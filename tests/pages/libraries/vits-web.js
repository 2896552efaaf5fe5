// vits-web makes a session in each predict(). With ?worker, that call is in a worker which is ended after it.
import { predict } from "@diffusionstudio/vits-web";
import { onStep } from "./page.js";

const inAWorker = () =>
  new Promise((resolve) => {
    const worker = new Worker("vits-web.worker.js", { type: "module" });
    worker.onmessage = ({ data }) => {
      worker.terminate();
      resolve(data);
    };
  });

onStep(async () => {
  if (location.search === "?worker") return (await inAWorker()).size;
  const sound = await predict({ text: "Hi", voiceId: "en_US-ljspeech-medium" });
  return sound.size;
});
