// Pixels: bitmaps, canvases and video frames. One that is closed or transferred has no size.
{
  const MESSAGE_DEPTH = 3;
  const MOST_MEMBERS = 64;

  /** @param {{width: number, height: number}} image */
  const rgba = ({ width, height }) => 4 * width * height;
  /** @param {VideoFrame} frame */
  const frameSize = (frame) => (frame.format ? frame.allocationSize() : 4 * frame.codedWidth * frame.codedHeight);

  const keepBitmap = ortmemProbe.holding("image_bitmaps", rgba);
  const keepCanvas = ortmemProbe.holding("canvases", rgba);
  const keepFrame = ortmemProbe.holding("video_frames", frameSize);

  ortmemProbe.observe(globalThis, "createImageBitmap", (bitmap) => keepBitmap(bitmap));
  ortmemProbe.withClass("OffscreenCanvas", ({ prototype }) => {
    ortmemProbe.observe(prototype, "transferToImageBitmap", (bitmap) => keepBitmap(bitmap));
  });
  /** A canvas has no pixels until it has a context. @param {object | null} context @param {object} canvas */
  const gotContext = (context, canvas) => {
    if (!context) return;
    keepCanvas(canvas);
    ortmemProbe.emit("context", context);
  };
  for (const name of ["HTMLCanvasElement", "OffscreenCanvas"]) {
    ortmemProbe.withClass(name, ({ prototype }) => {
      ortmemProbe.observe(prototype, "getContext", gotContext);
    });
  }
  ortmemProbe.withClass("VideoFrame", () => {
    ortmemProbe.observe(globalThis, "VideoFrame", (frame) => keepFrame(frame));
  });

  /** Images are often made in one realm and kept in another. @param {any} value @param {number} depth */
  const findImages = (value, depth) => {
    const kind = value?.[Symbol.toStringTag];
    if (kind === "ImageBitmap") keepBitmap(value);
    else if (kind === "VideoFrame") keepFrame(value);
    else if (depth && (Array.isArray(value) || value?.constructor === Object)) {
      const members = Array.isArray(value) ? value : Object.values(value);
      for (const member of members.slice(0, MOST_MEMBERS)) findImages(member, depth - 1);
    }
  };
  ortmemProbe.withClass("MessageEvent", ({ prototype }) => {
    const read = Object.getOwnPropertyDescriptor(prototype, "data")?.get;
    if (!read) return;
    Object.defineProperty(prototype, "data", {
      get() {
        const data = read.call(this);
        ortmemProbe.emit("message-read", this);
        if (this.isTrusted) findImages(data, MESSAGE_DEPTH);
        return data;
      },
    });
  });
}
