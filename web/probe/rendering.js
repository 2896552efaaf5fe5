// The browser can hold on to a removed element until it next renders the page.

if (globalThis.document) {
  const { requestAnimationFrame, cancelAnimationFrame, setTimeout } = globalThis;
  let frame = 0;
  ortmemProbe.render = () =>
    new Promise((resolve) => {
      cancelAnimationFrame(frame); // or they would pile up in a hidden page
      // A frame's callbacks run before it is rendered.
      frame = requestAnimationFrame(() => setTimeout(resolve));
    });
}
