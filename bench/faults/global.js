window.debugFrames = [];

export default function step() {
  requestAnimationFrame(() => {
    const frame = { at: performance.now(), depth: new Uint16Array(3000) };
    window.debugFrames[window.debugFrames.length] = frame; // fault
    // fix: window.debugFrames = window.debugFrames.slice(-3);
  });
}
