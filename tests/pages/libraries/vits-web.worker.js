import { predict } from "@diffusionstudio/vits-web";

postMessage(await predict({ text: "Hi", voiceId: "en_US-ljspeech-medium" }));
