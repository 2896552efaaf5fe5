// Buffers that scripts keep outside the JavaScript heap and its ArrayBuffers.
{
  // Only the realm that made a SharedArrayBuffer counts it. Nothing tells whether two received buffers are the same
  // memory.
  const keepShared = ortmemProbe.holding("shared_buffers", (buffer) => new Uint8Array(buffer).length);
  ortmemProbe.withClass("SharedArrayBuffer", ({ prototype }) => {
    safe.learnSharedBuffers(prototype);
    ortmemProbe.observe(globalThis, "SharedArrayBuffer", (buffer) => keepShared(buffer, "SharedArrayBuffer"));
  });

  const { length, numberOfChannels } = safe.members(globalThis.AudioBuffer?.prototype, "length numberOfChannels");
  const keepAudio = ortmemProbe.holding("audio_buffers", (buffer) => 4 * length(buffer) * numberOfChannels(buffer));
  /** @param {AudioBuffer} buffer */
  const made = (buffer) => keepAudio(buffer, "AudioBuffer");
  ortmemProbe.observe(globalThis, "AudioBuffer", made);
  ortmemProbe.observe(globalThis.BaseAudioContext?.prototype, "createBuffer", made);
  ortmemProbe.observeAsync(globalThis.BaseAudioContext?.prototype, "decodeAudioData", made);
  ortmemProbe.observeAsync(globalThis.OfflineAudioContext?.prototype, "startRendering", made);

  // A running AudioContext is never collected, and holds buffers and a thread in the browser.
  const { state } = safe.members(globalThis.BaseAudioContext?.prototype, "state");
  const keepContext = ortmemProbe.holding("audio_contexts", (context) => Number(state(context) !== "closed"));
  ortmemProbe.observe(globalThis, "AudioContext", (context) => keepContext(context, "AudioContext"));
}
