// Takes 60 ms for each message.
self.onmessage = () => {
  const end = performance.now() + 60;
  while (performance.now() < end);
  postMessage("done");
};
