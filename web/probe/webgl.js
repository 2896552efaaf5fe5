// WebGL's textures, renderbuffers and buffers, sized from the calls that fill them. A driver may pad or copy them.
{
  const HALF_FLOAT_OES = 0x8d61;
  const TEXTURE_3D = 0x806f;
  const TEXTURE_CUBE_MAP = 0x8513;

  // `bases` has, for each face, the size that it would have with all mipmap levels generated from its first level.
  /** @typedef {{gl: WeakRef<object>, parts: Map<string, number>, bases: Map<number, number>}} Storage */
  /** @type {WeakMap<object, Storage>} */
  const storages = new WeakMap();
  /** @type {Map<number, string>} */
  const names = new Map([[HALF_FLOAT_OES, "HALF_FLOAT"]]);

  /** @type {WeakMap<object, {prototype: any, members: ReturnType<typeof safe.members>}>} By context, its class. */
  const kinds = new WeakMap();
  /** @param {object} gl */
  const kindOf = (gl) => {
    const kind = kinds.get(gl);
    if (!kind) throw new Error("a WebGL context was made where the probe did not see it");
    return kind;
  };

  /** @param {unknown} _ @param {Storage} storage */
  const sizeOf = (_, { gl: ref, parts }) => {
    const gl = ref.deref();
    return gl && !kindOf(gl).members.isContextLost(gl) ? [...parts.values()].reduce((sum, size) => sum + size, 0) : 0;
  };
  const keepTexture = ortmemProbe.holding("webgl_textures", sizeOf);
  const keepBuffer = ortmemProbe.holding("webgl_buffers", sizeOf);

  /** @param {any} gl @param {number} constant */
  const nameOf = (gl, constant) => {
    if (!names.has(constant)) {
      const { prototype } = kindOf(gl);
      names.set(constant, Object.keys(prototype).find((name) => safe.field(prototype, name) === constant) ?? "");
    }
    return names.get(constant) ?? "";
  };

  /** @param {any} gl @param {number} format @param {number} [type] */
  const blockOf = (gl, format, type = 0) => ortmemProbe.webglBlock(format, nameOf(gl, format), nameOf(gl, type));

  /** @type {Map<number, {kind: string, binding?: number}>} By target, the parameter that tells what is bound to it. */
  const bindings = new Map();
  /** @param {any} gl @param {number} target */
  const bindingOf = (gl, target) => {
    const kind = nameOf(gl, target).replace(/_(POSI|NEGA)TIVE_.$/, "");
    const name = kind.startsWith("TEXTURE_")
      ? kind.replace("_", "_BINDING_")
      : `${kind.replace(/_BINDING$/, "")}_BINDING`;
    const found = { kind, binding: safe.field(kindOf(gl).prototype, name) };
    if (found.binding) bindings.set(target, found);
    return found;
  };

  /**
   * The storage of the object that is bound to a target.
   * @param {any} gl @param {number} target @returns {Storage | undefined}
   */
  const storageAt = (gl, target) => {
    const { kind, binding } = bindings.get(target) ?? bindingOf(gl, target);
    const bound = binding && kindOf(gl).members.getParameter(gl, binding);
    if (!bound) return undefined;
    const storage = storages.get(bound) ?? { gl: new WeakRef(gl), parts: new Map(), bases: new Map() };
    storages.set(bound, storage);
    if (kind.includes("_BUFFER")) keepBuffer(bound, "WebGLBuffer", storage);
    else keepTexture(bound, kind === "RENDERBUFFER" ? "WebGLRenderbuffer" : "WebGLTexture", storage);
    return storage;
  };

  /** @param {any} gl @param {number} target @param {number} size */
  const fillWhole = (gl, target, size) => storageAt(gl, target)?.parts.set("", size || 0);

  /** @param {any} gl @param {number} target @param {number} level @param {TextureShape} shape @param {TexelBlock} block */
  const fillLevel = (gl, target, level, shape, block) => {
    const storage = storageAt(gl, target);
    const whole = { ...shape, is3d: target === TEXTURE_3D };
    storage?.parts.set(`${target} ${level}`, ortmemProbe.textureSize(whole, block));
    if (level === 0) storage?.bases.set(target, ortmemProbe.textureSize(whole, block, Number.POSITIVE_INFINITY));
  };

  /** @type {Function[][]} For each class that a texture can be filled from, the getters of its width and height. */
  const sources = [];
  for (const [name, sides] of Object.entries({
    HTMLVideoElement: "videoWidth videoHeight",
    HTMLImageElement: "naturalWidth naturalHeight",
    HTMLCanvasElement: "width height",
    ImageBitmap: "width height",
    ImageData: "width height",
    OffscreenCanvas: "width height",
    VideoFrame: "displayWidth displayHeight",
  })) {
    ortmemProbe.withClass(name, ({ prototype }) => sources.push(Object.values(safe.members(prototype, sides))));
  }

  /** @param {object} source */
  const shapeOf = (source) => {
    const index = sources.findIndex(([width]) => safe.ifItIs(width, source) !== undefined);
    if (index < 0) throw new Error("a texture was filled from something whose size is not known");
    // A getter of another class throws, which is slow, so the one that fits is tried first the next time.
    sources.unshift(...sources.splice(index, 1));
    const [width, height] = sources[0];
    return { width: width(source), height: height(source) };
  };

  /** @type {Record<string, (gl: any, args: any[]) => void>} */
  const CALLS = {
    texImage2D(gl, args) {
      const [target, level, format, width, height] = args;
      const [shape, type] = args.length === 6 ? [shapeOf(args[5]), args[4]] : [{ width, height }, args[7]];
      fillLevel(gl, target, level, shape, blockOf(gl, format, type));
    },
    texImage3D(gl, [target, level, format, width, height, depth, , , type]) {
      fillLevel(gl, target, level, { width, height, depth }, blockOf(gl, format, type));
    },
    copyTexImage2D(gl, [target, level, format, , , width, height]) {
      fillLevel(gl, target, level, { width, height }, blockOf(gl, format));
    },
    // Compressed textures are sized by their format, since their data may be a view of a whole wasm memory.
    compressedTexImage2D(gl, [target, level, format, width, height]) {
      fillLevel(gl, target, level, { width, height }, blockOf(gl, format));
    },
    compressedTexImage3D(gl, [target, level, format, width, height, depth]) {
      fillLevel(gl, target, level, { width, height, depth }, blockOf(gl, format));
    },
    generateMipmap(gl, [target]) {
      const storage = storageAt(gl, target);
      if (!storage?.bases.size) return; // a texture from texStorage has all its levels already
      for (const part of storage.parts.keys()) if (!part.endsWith(" 0")) storage.parts.delete(part);
      for (const [face, size] of storage.bases) storage.parts.set(`${face} 0`, size);
    },
    texStorage2D(gl, [target, levels, format, width, height]) {
      const depth = target === TEXTURE_CUBE_MAP ? 6 : 1;
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height, depth }, blockOf(gl, format), levels));
    },
    texStorage3D(gl, [target, levels, format, width, height, depth]) {
      const shape = { width, height, depth, is3d: target === TEXTURE_3D };
      fillWhole(gl, target, ortmemProbe.textureSize(shape, blockOf(gl, format), levels));
    },
    renderbufferStorage(gl, [target, format, width, height]) {
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height }, blockOf(gl, format)));
    },
    renderbufferStorageMultisample(gl, [target, samples, format, width, height]) {
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height, depth: samples || 1 }, blockOf(gl, format)));
    },
    bufferData(gl, [target, data, , offset = 0, length = 0]) {
      const bytes = safe.byteLength(data);
      if (bytes === undefined && safe.isObject(data)) throw new Error("bufferData() was given an object for a size");
      if (bytes === undefined) return fillWhole(gl, target, Number(data));
      const elements = offset || length ? safe.ifItIs(safe.typedArrays.length, data) : undefined;
      const element = elements ? bytes / elements : 1;
      return fillWhole(gl, target, length * element || bytes - offset * element);
    },
  };

  /** @type {Record<string, number>} The argument that holds the pixels or bytes, in the calls that have one. */
  const DATA_AT = { texImage2D: 8, texImage3D: 9, compressedTexImage2D: 6, compressedTexImage3D: 7, bufferData: 1 };

  /**
   * Counts a call. Apart from the data, all arguments are numbers, or objects that the browser turns into numbers.
   * @param {string} name @returns {Hook["begin"]}
   */
  const counting = (name) => (args, gl) => {
    const data = name === "texImage2D" && args.length === 6 ? 5 : DATA_AT[name];
    const given = args.map((value, index) =>
      index === data || !safe.isObject(value) ? undefined : ortmemProbe.primitive(args, index),
    );
    return (_, hasFailed) => {
      const values = args.map((value, index) => given[index]?.value ?? value);
      if (!hasFailed) CALLS[name](gl, values);
    };
  };

  /** @type {WeakMap<object, ReturnType<typeof kindOf>>} By prototype. */
  const watched = new WeakMap();
  // The classes are wrapped only once there is a context, since merely touching them costs a realm a tenth of a
  // megabyte.
  /** @param {object | null} context */
  const gotContext = (context) => {
    const prototype = context && Object.getPrototypeOf(context);
    if (!context || kinds.has(context) || !Object.hasOwn(prototype, "texImage2D")) return;
    const isNew = !watched.has(prototype);
    const kind = watched.get(prototype) ?? {
      prototype,
      members: safe.members(prototype, "getParameter isContextLost"),
    };
    watched.set(prototype, kind);
    kinds.set(context, kind);
    if (!isNew) return;
    for (const name of Object.keys(CALLS)) ortmemProbe.intercept(prototype, name, counting(name));
    for (const name of ["deleteTexture", "deleteRenderbuffer", "deleteBuffer"]) {
      ortmemProbe.observe(prototype, name, (_, __, [thing]) => storages.get(thing)?.parts.clear());
    }
  };
  for (const name of ["HTMLCanvasElement", "OffscreenCanvas"]) {
    ortmemProbe.withClass(name, ({ prototype }) => ortmemProbe.observe(prototype, "getContext", gotContext));
  }
}
