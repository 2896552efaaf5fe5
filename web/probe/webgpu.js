// Live WebGPU buffers. A buffer ends by destroy(), with its device, or by being collected.
ortmemProbe.feeds(["gpu_buffers", "gpu_textures", "gpu_pipelines"]);
const Registry = FinalizationRegistry;
const registries = safe.members(Registry.prototype, "register unregister");

ortmemProbe.withClass("GPUAdapter", () => {
  const { prototypeOf } = safe;
  /** @param {string} name @param {string} names */
  const membersOf = (name, names) => safe.members(prototypeOf(name), names);
  const gpu = {
    ...membersOf("GPUAdapter", "info"),
    ...membersOf("GPUAdapterInfo", "vendor architecture description"),
    ...membersOf("GPUDevice", "lost limits"),
    ...membersOf("GPUSupportedLimits", "maxBufferSize"),
    ...membersOf("GPUBuffer", "size"),
    ...membersOf("GPUUncapturedErrorEvent", "error"),
    ...membersOf("GPUError", "message"),
  };
  const losses = membersOf("GPUDeviceLostInfo", "reason message");
  const textures = membersOf(
    "GPUTexture",
    "width height depthOrArrayLayers dimension sampleCount mipLevelCount format",
  );

  /** @typedef {{size: number, owner: Set<BufferRow>, ref: WeakRef<GPUBuffer>, belongsToOrt: boolean, count?: (sign: -1) => void, end?: () => void}} BufferRow */
  /** @type {WeakMap<GPUDevice, Set<BufferRow>>} */
  const devices = new WeakMap();
  /** @type {WeakMap<GPUBuffer, BufferRow>} */
  const rows = new WeakMap();
  /** @type {Set<BufferRow>} */
  const live = new Set();
  /** @type {WeakSet<Set<BufferRow>>} */
  const ended = new WeakSet();
  const collected = new Registry(ortmemProbe.guarded((/** @type {BufferRow} */ row) => end(row)));
  /** @type {Made} */
  const BUFFER = { what: "GPUBuffer", size: gpu.size };
  let used = false;
  let bytes = 0;
  let peakBytes = 0;
  let peakCount = 0;

  /** @param {BufferRow} [row] */
  const end = (row) => {
    if (!row || !live.delete(row)) return;
    bytes -= row.size;
    row.count?.(-1);
    row.end?.();
    row.owner.delete(row);
    registries.unregister(collected, row);
  };

  /** @param {Set<BufferRow>} [owned] */
  const endAll = (owned) => {
    if (owned) ended.add(owned);
    owned?.forEach(end);
  };

  // Its own function, so that the callback cannot close over the device and keep it alive.
  /** @param {Promise<GPUDeviceLostInfo>} lost @param {Set<BufferRow>} owned @param {WeakRef<GPUDevice>} device */
  const endWhenLost = (lost, owned, device) =>
    safe.follow(
      lost,
      ortmemProbe.guarded((info) => {
        endAll(owned);
        // A device that is collected is lost for an unknown reason too, but then nothing uses it.
        if (losses.reason(info) !== "destroyed" && device.deref())
          noteError(`The device was lost: ${losses.message(info)}`);
      }),
    );

  /** Only the first is kept, since it causes most of those that follow. @param {string} text */
  const noteError = (text) => "gpu_error" in ortmemProbe.facts || ortmemProbe.note("gpu_error", text.slice(0, 1000));

  /** An error that no error scope took. The work that caused it was not done. */
  const uncaptured = ortmemProbe.guarded((event) => {
    const error = gpu.error(event);
    noteError(`${safe.field(error, Symbol.toStringTag)}: ${gpu.message(error)}`);
  });

  // The browser counts the probe's own listeners along with the page's, so subtract them.
  const listenedTo = new WeakTable();
  if (document && window.top === window) {
    ortmemProbe.meter(["listeners"], () => ({ listeners: -listenedTo.entries().length }));
  }

  ortmemProbe.observeAsync(prototypeOf("GPUAdapter"), "requestDevice", (device, adapter) => {
    const owned = new Set();
    devices.set(device, owned);
    endWhenLost(gpu.lost(device), owned, new WeakRef(device));
    dom.addEventListener(device, "uncapturederror", uncaptured);
    listenedTo.set(device, true);
    used = true;
    const info = gpu.info?.(adapter);
    const names = info ? [gpu.vendor(info), gpu.architecture(info), gpu.description(info)] : [];
    ortmemProbe.note("gpu_device", names.filter(Boolean).join(" "));
  });
  ortmemProbe.observe(prototypeOf("GPUDevice"), "createBuffer", (buffer, device) => {
    const [owner, size] = [devices.get(device), gpu.size(buffer)];
    // A call on a device that has ended, or past its limit, gives an invalid buffer with no memory behind it.
    if (!owner || ended.has(owner) || size > gpu.maxBufferSize(gpu.limits(device))) return;
    const count = ortmemProbe.remember("gpu_buffers", size);
    count?.(1);
    const end = ortmemProbe.origin("gpu_buffers", BUFFER, buffer);
    const row = {
      size,
      owner,
      ref: new WeakRef(buffer),
      belongsToOrt: ortmemProbe.isInsideOrt(),
      count,
      end,
    };
    rows.set(buffer, row);
    owner.add(row);
    live.add(row);
    registries.register(collected, buffer, row, row);
    bytes += row.size;
    peakBytes = Math.max(peakBytes, bytes);
    peakCount = Math.max(peakCount, live.size);
  });
  ortmemProbe.observe(prototypeOf("GPUBuffer"), "destroy", (_, buffer) => end(rows.get(buffer)));
  ortmemProbe.observe(prototypeOf("GPUDevice"), "destroy", (_, device) => endAll(devices.get(device)));
  for (const name of ["dispatchWorkgroups", "dispatchWorkgroupsIndirect"]) {
    ortmemProbe.observe(prototypeOf("GPUComputePassEncoder"), name, () => ortmemProbe.note("gpu_dispatch"));
  }

  /** @type {Record<string, number>} */
  const DEPTH_BYTES = { stencil8: 1, depth16unorm: 2, "depth32float-stencil8": 5 };
  /** @param {string} format @returns {TexelBlock} */
  const blockOf = (format) => {
    const [, across, down] = format.match(/^astc-(\d+)x(\d+)/) ?? [];
    if (across) return [16, Number(across), Number(down)];
    if (/^(bc|etc2|eac)/.test(format)) return [/^(bc1|bc4|etc2-rgb8|eac-r11)/.test(format) ? 8 : 16, 4, 4];
    const [, channels, bits] = format.match(/^(rgba|bgra|rg|r)(8|16|32)/) ?? [];
    return [channels ? (channels.length * Number(bits)) / 8 : (DEPTH_BYTES[format] ?? 4)];
  };

  /** @type {WeakSet<GPUTexture>} */
  const destroyed = new WeakSet();
  /** @param {GPUTexture} texture @param {Set<BufferRow>} owner */
  const textureSize = (texture, owner) => {
    if (destroyed.has(texture) || ended.has(owner)) return 0;
    const [width, height, depth] = [textures.width, textures.height, textures.depthOrArrayLayers].map((read) =>
      read(texture),
    );
    const shape = { width, height, depth, is3d: textures.dimension(texture) === "3d" };
    const block = blockOf(textures.format(texture));
    return textures.sampleCount(texture) * ortmemProbe.textureSize(shape, block, textures.mipLevelCount(texture));
  };
  const keepTexture = ortmemProbe.holding("gpu_textures", textureSize);
  ortmemProbe.observe(prototypeOf("GPUDevice"), "createTexture", (made, device) =>
    keepTexture(made, "GPUTexture", devices.get(device)),
  );
  ortmemProbe.observe(prototypeOf("GPUTexture"), "destroy", (_, texture) => destroyed.add(texture));

  // A pipeline has no destroy(), and no size that a page can learn.
  const keepPipeline = ortmemProbe.holding("gpu_pipelines", (_, owner) => Number(!ended.has(owner)));
  for (const kind of ["Compute", "Render"]) {
    /** @type {Observer} */
    const made = (pipeline, device) => keepPipeline(pipeline, `GPU${kind}Pipeline`, devices.get(device));
    ortmemProbe.observe(prototypeOf("GPUDevice"), `create${kind}Pipeline`, made);
    ortmemProbe.observeAsync(prototypeOf("GPUDevice"), `create${kind}PipelineAsync`, made);
  }

  ortmemProbe.meter(["gpu_buffers", "gpu_buffer_count", "ort_gpu_buffers"], (peek) => {
    if (!used) return {};
    // The registry's callbacks may come long after the collection.
    for (const row of live) {
      if (!row.ref.deref()) end(row);
    }
    if (peek) return { gpu_buffers: bytes };
    const values = {
      gpu_buffers: bytes,
      gpu_buffers_peak: peakBytes,
      ort_gpu_buffers: [...live].reduce((sum, row) => sum + (row.belongsToOrt ? row.size : 0), 0),
      gpu_buffer_count: live.size,
      gpu_buffer_count_peak: peakCount,
    };
    peakBytes = bytes;
    peakCount = live.size;
    return values;
  });
});
