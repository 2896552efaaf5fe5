// Meters pixels: bitmaps, canvases and video frames. An image that is closed or transferred has no size.
{
  const MESSAGE_DEPTH = 3;
  const MAX_MEMBERS = 64;

  /** @typedef {ReturnType<typeof safe.members>} Members */
  /** @param {object} image @param {Members} members */
  const rgba = (image, { width, height }) => 4 * width(image) * height(image);
  /** @param {VideoFrame} frame @param {Members} members */
  const frameSize = (frame, { format, allocationSize, codedWidth, codedHeight }) => {
    // The options are read with their prototype, to which the page may have added getters.
    return format(frame) ? allocationSize(frame, Object.create(null)) : 4 * codedWidth(frame) * codedHeight(frame);
  };

  const keepBitmap = ortmemProbe.holding("image_bitmaps", rgba);
  const keepCanvas = ortmemProbe.holding("canvases", rgba);
  const keepFrame = ortmemProbe.holding("video_frames", frameSize);
  /** @type {Map<object | null, (image: object) => void>} By prototype, what counts an image that came by message. */
  const keepers = new Map();

  ortmemProbe.withClass("ImageBitmap", ({ prototype }) => {
    const members = safe.members(prototype, "width height");
    /** @param {object} bitmap */
    const keep = (bitmap) => keepBitmap(bitmap, "ImageBitmap", members);
    keepers.set(prototype, keep);
    ortmemProbe.observeAsync(globalThis, "createImageBitmap", keep);
    ortmemProbe.withClass("OffscreenCanvas", (Canvas) => {
      ortmemProbe.observe(Canvas.prototype, "transferToImageBitmap", keep);
    });
  });
  for (const name of ["HTMLCanvasElement", "OffscreenCanvas"]) {
    ortmemProbe.withClass(name, ({ prototype }) => {
      const members = safe.members(prototype, "width height");
      // A canvas has no pixels until it has a context.
      ortmemProbe.observe(prototype, "getContext", (context, canvas) => context && keepCanvas(canvas, name, members));
    });
  }
  ortmemProbe.withClass("VideoFrame", ({ prototype }) => {
    const members = safe.members(prototype, "format allocationSize codedWidth codedHeight");
    /** @param {object} frame */
    const keep = (frame) => keepFrame(frame, "VideoFrame", members);
    keepers.set(prototype, keep);
    ortmemProbe.observe(globalThis, "VideoFrame", keep);
  });

  /** Images are often made in one realm and kept in another. @param {any} value @param {number} depth */
  const findImages = (value, depth) => {
    if (!safe.isObject(value)) return;
    const prototype = Reflect.getPrototypeOf(value);
    keepers.get(prototype)?.(value);
    if (!depth || !(Array.isArray(value) || prototype === Object.prototype)) return;
    const members = Array.isArray(value) ? value : Object.values(value);
    for (let index = 0; index < members.length && index < MAX_MEMBERS; index++) {
      if (Object.hasOwn(members, index)) findImages(members[index], depth - 1);
    }
  };

  /** @type {WeakSet<object>} Until it is first read, a message is plain data. After that it may have getters. */
  const searched = new WeakSet();
  ortmemProbe.withClass("MessageEvent", ({ prototype }) => {
    ortmemProbe.observe(prototype, "get data", (data, event) => {
      // No page can redefine `isTrusted`.
      if (!safe.isObject(data) || !event.isTrusted || searched.has(event)) return;
      searched.add(event);
      findImages(data, MESSAGE_DEPTH);
    });
  });
}
