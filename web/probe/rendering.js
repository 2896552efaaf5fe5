// The browser can hold on to a removed element until it next renders the page.

if (document) {
  const frames = safe.members(globalThis, "requestAnimationFrame cancelAnimationFrame");
  let frame = 0;
  ortmemProbe.render = () =>
    new Promise((resolve) => {
      frames.cancelAnimationFrame(globalThis, frame); // or they would pile up in a hidden page
      // A frame's callbacks run before it is rendered.
      frame = frames.requestAnimationFrame(globalThis, () => ortmemProbe.after(0, () => resolve()));
    });
}
