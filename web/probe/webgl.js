// WebGL's textures, renderbuffers and buffers, sized from the calls that fill them. A driver may pad or copy them.
{
  const HALF_FLOAT_OES = 0x8d61;

  // `bases` has, for each face, what its levels would take if they were made from the first.
  /** @typedef {{gl: WeakRef<any>, parts: Map<string, number>, bases: Map<number, number>}} Storage */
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
  const blockOf = (gl, format, type = 0) => ortmemProbe.webglBlock(format, nameOf(gl, format), nameOf(gl, type));

  /** That of what is bound to a target. @param {any} gl @param {number} target @returns {Storage | undefined} */
  const storageAt = (gl, target) => {
    const kind = nameOf(gl, target).replace(/_(POSI|NEGA)TIVE_.$/, "");
    const binding =
      gl[kind.startsWith("TEXTURE_") ? kind.replace("_", "_BINDING_") : `${kind.replace(/_BINDING$/, "")}_BINDING`];
    const bound = binding && gl.getParameter(binding);
    if (!bound) return undefined;
    const storage = storages.get(bound) ?? { gl: new WeakRef(gl), parts: new Map(), bases: new Map() };
    storages.set(bound, storage);
    (kind.includes("_BUFFER") ? keepBuffer : keepTexture)(bound, storage);
    return storage;
  };

  /** @param {any} gl @param {number} target @param {number} size */
  const fillWhole = (gl, target, size) => storageAt(gl, target)?.parts.set("", size || 0);

  /** @param {any} gl @param {number} target @param {number} level @param {TextureShape} shape @param {TexelBlock} block */
  const fillLevel = (gl, target, level, shape, block) => {
    const storage = storageAt(gl, target);
    const whole = { ...shape, is3d: target === gl.TEXTURE_3D };
    storage?.parts.set(`${target} ${level}`, ortmemProbe.textureSize(whole, block));
    if (level === 0) storage?.bases.set(target, ortmemProbe.textureSize(whole, block, Number.POSITIVE_INFINITY));
  };

  /** @param {any} source */
  const shapeOf = (source) => ({
    width: source.naturalWidth ?? source.videoWidth ?? source.displayWidth ?? source.width,
    height: source.naturalHeight ?? source.videoHeight ?? source.displayHeight ?? source.height,
  });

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
    // Not by their data, which may be a part of a wasm memory.
    compressedTexImage2D(gl, [target, level, format, width, height]) {
      fillLevel(gl, target, level, { width, height }, blockOf(gl, format));
    },
    compressedTexImage3D(gl, [target, level, format, width, height, depth]) {
      fillLevel(gl, target, level, { width, height, depth }, blockOf(gl, format));
    },
    generateMipmap(gl, [target]) {
      const storage = storageAt(gl, target);
      if (!storage?.bases.size) return; // one of texStorage has its levels
      for (const part of storage.parts.keys()) if (!part.endsWith(" 0")) storage.parts.delete(part);
      for (const [face, size] of storage.bases) storage.parts.set(`${face} 0`, size);
    },
    texStorage2D(gl, [target, levels, format, width, height]) {
      const depth = target === gl.TEXTURE_CUBE_MAP ? 6 : 1;
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height, depth }, blockOf(gl, format), levels));
    },
    texStorage3D(gl, [target, levels, format, width, height, depth]) {
      const shape = { width, height, depth, is3d: target === gl.TEXTURE_3D };
      fillWhole(gl, target, ortmemProbe.textureSize(shape, blockOf(gl, format), levels));
    },
    renderbufferStorage(gl, [target, format, width, height]) {
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height }, blockOf(gl, format)));
    },
    renderbufferStorageMultisample(gl, [target, samples, format, width, height]) {
      fillWhole(gl, target, ortmemProbe.textureSize({ width, height, depth: samples || 1 }, blockOf(gl, format)));
    },
    bufferData(gl, [target, data, , offset = 0, length = 0]) {
      const element = data?.BYTES_PER_ELEMENT ?? 1;
      fillWhole(gl, target, typeof data === "number" ? data : length * element || data?.byteLength - offset * element);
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
