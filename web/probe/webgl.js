// WebGL's textures, renderbuffers and buffers, sized from the calls that fill them. A driver may pad or copy them.
{
  const CHANNELS = /** @type {Record<string, number>} */ ({
    RGBA: 4,
    RGB: 3,
    RG: 2,
    R: 1,
    RED: 1,
    ALPHA: 1,
    LUMINANCE: 1,
  });
  const TYPE_BYTES = /** @type {Record<string, number>} */ ({ FLOAT: 4, HALF_FLOAT: 2 });
  const HALF_FLOAT_OES = 0x8d61;

  /** @typedef {{gl: WeakRef<any>, parts: Map<string, number>}} Storage */
  /** @type {WeakMap<object, Storage>} */
  const storages = new WeakMap();
  /** @type {Map<number, string>} */
  const names = new Map([[HALF_FLOAT_OES, "HALF_FLOAT"]]);

  /** @param {unknown} _ @param {Storage} storage */
  const sizeOf = (_, { gl, parts }) =>
    gl.deref()?.isContextLost() === false ? [...parts.values()].reduce((sum, size) => sum + size, 0) : 0;
  const keepTexture = ortmemProbe.holding("webgl_textures", sizeOf);
  const keepBuffer = ortmemProbe.holding("webgl_buffers", sizeOf);

  /** @param {any} gl @param {number} constant */
  const nameOf = (gl, constant) => {
    if (!names.has(constant)) {
      names.set(constant, Object.keys(gl.constructor).find((name) => gl.constructor[name] === constant) ?? "");
    }
    return names.get(constant) ?? "";
  };

  /** @param {any} gl @param {number} format @param {number} [type] */
  const pixelBytes = (gl, format, type = 0) => {
    const name = nameOf(gl, format);
    const [, channels, bits] = name.match(/^S?(RGBA|RGB|RG|R)(8|16|32)(?!_ALPHA)/) ?? [];
    if (channels) return (CHANNELS[channels] * Number(bits)) / 8;
    return name in CHANNELS ? CHANNELS[name] * (TYPE_BYTES[nameOf(gl, type)] ?? 1) : 4;
  };

  /** What is bound to a target gets one part, or is replaced whole. */
  const fill = (/** @type {any} */ gl, /** @type {number} */ target, /** @type {number} */ size, part = "") => {
    const kind = nameOf(gl, target).replace(/_(POSI|NEGA)TIVE_.$/, "");
    const binding =
      gl[kind.startsWith("TEXTURE_") ? kind.replace("_", "_BINDING_") : `${kind.replace(/_BINDING$/, "")}_BINDING`];
    const bound = binding && gl.getParameter(binding);
    if (!bound) return;
    const storage = storages.get(bound) ?? { gl: new WeakRef(gl), parts: new Map() };
    storages.set(bound, storage);
    storage.parts.set(part, size || 0);
    (kind.includes("_BUFFER") ? keepBuffer : keepTexture)(bound, storage);
  };

  /** @param {any} source */
  const pixelsOf = (source) =>
    (source.naturalWidth ?? source.videoWidth ?? source.displayWidth ?? source.width) *
    (source.naturalHeight ?? source.videoHeight ?? source.displayHeight ?? source.height);
  /** @param {number} levels */
  const withMipmaps = (levels) => (1 - 4 ** -levels) / (1 - 1 / 4);

  /** @type {Record<string, (gl: any, args: any[]) => void>} */
  const CALLS = {
    texImage2D(gl, args) {
      const [target, level, format, width, height] = args;
      const [pixels, type] = args.length === 6 ? [pixelsOf(args[5]), args[4]] : [width * height, args[7]];
      fill(gl, target, pixels * pixelBytes(gl, format, type), `${target} ${level}`);
    },
    texImage3D(gl, [target, level, format, width, height, depth, , , type]) {
      fill(gl, target, width * height * depth * pixelBytes(gl, format, type), `${level}`);
    },
    copyTexImage2D(gl, [target, level, format, , , width, height]) {
      fill(gl, target, width * height * pixelBytes(gl, format), `${target} ${level}`);
    },
    compressedTexImage2D(gl, [target, level, , , , , data]) {
      fill(gl, target, data?.byteLength ?? data, `${target} ${level}`);
    },
    texStorage2D(gl, [target, levels, format, width, height]) {
      const faces = target === gl.TEXTURE_CUBE_MAP ? 6 : 1;
      fill(gl, target, Math.round(faces * width * height * pixelBytes(gl, format) * withMipmaps(levels)));
    },
    texStorage3D(gl, [target, levels, format, width, height, depth]) {
      fill(gl, target, Math.round(width * height * depth * pixelBytes(gl, format) * withMipmaps(levels)));
    },
    renderbufferStorage(gl, [target, format, width, height]) {
      fill(gl, target, width * height * pixelBytes(gl, format));
    },
    renderbufferStorageMultisample(gl, [target, samples, format, width, height]) {
      fill(gl, target, Math.max(1, samples) * width * height * pixelBytes(gl, format));
    },
    bufferData(gl, [target, data, , , length]) {
      fill(gl, target, length ? length * data.BYTES_PER_ELEMENT : (data?.byteLength ?? data));
    },
  };

  /** @type {WeakSet<object>} */
  const watched = new WeakSet();
  // Only once there is a context: merely naming WebGL's classes costs a realm a tenth of a megabyte.
  ortmemProbe.on("context", (/** @type {any} */ context) => {
    const prototype = Object.getPrototypeOf(context);
    if (!context.texImage2D || watched.has(prototype)) return;
    watched.add(prototype);
    for (const [name, count] of Object.entries(CALLS)) {
      ortmemProbe.observe(prototype, name, (_, gl, args) => count(gl, args));
    }
    for (const name of ["deleteTexture", "deleteRenderbuffer", "deleteBuffer"]) {
      ortmemProbe.observe(prototype, name, (_, __, [thing]) => storages.get(thing)?.parts.clear());
    }
  });
}
