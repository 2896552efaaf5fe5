// Keeps a mebibyte some time after each message, and then answers.
const kept = [];
self.onmessage = ({ data: delay }) => {
  if (delay < 0) throw new TypeError("the worker broke");
  setTimeout(() => postMessage(kept.push(new ArrayBuffer(2 ** 20))), delay);
};
