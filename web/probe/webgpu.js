// Live WebGPU buffers. A buffer ends by destroy(), with its device, or by being collected.
ortmemProbe.withApi("gpu", () => {
  /** @typedef {{size: number, owner: Set<BufferRow>, ref: WeakRef<GPUBuffer>, belongsToOrt: boolean, count?: (sign: -1) => void, end?: () => void}} BufferRow */
  /** @type {WeakMap<GPUDevice, Set<BufferRow>>} */
  const devices = new WeakMap();
  /** @type {WeakMap<GPUBuffer, BufferRow>} */
  const rows = new WeakMap();
  /** @type {Set<BufferRow>} */
  const live = new Set();
  /** @type {WeakSet<Set<BufferRow>>} */
  const ended = new WeakSet();
  const collected = new FinalizationRegistry((/** @type {BufferRow} */ row) => end(row));
  /** @type {Made} */
  const BUFFER = { what: "GPUBuffer", size: (buffer) => buffer.size };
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
    collected.unregister(row);
  };

  /** @param {Set<BufferRow>} [owned] */
  const endAll = (owned) => {
    if (owned) ended.add(owned);
    owned?.forEach(end);
  };

  // Its own function, so that the callback cannot close over the device and keep it alive.
  /** @param {Promise<GPUDeviceLostInfo>} lost @param {Set<BufferRow>} owned @param {WeakRef<GPUDevice>} device */
  const endWhenLost = (lost, owned, device) =>
    lost.then(({ reason, message }) => {
      endAll(owned);
      // A device that is collected is lost for an unknown reason too, but then nothing uses it.
      if (reason !== "destroyed" && device.deref()) noteError(`The device was lost: ${message}`);
    });

  /** Only the first is kept, since it causes most of those that follow. @param {string} text */
  const noteError = (text) => "gpu_error" in ortmemProbe.facts || ortmemProbe.note("gpu_error", text.slice(0, 1000));

  /** An error that no error scope took. The work that caused it was not done. @param {any} event */
  const uncaptured = ({ error }) => noteError(`${error.constructor.name}: ${error.message}`);

  // The browser counts the probe's own listeners with the page's, so they are taken off.
  const listenedTo = new ortmemProbe.WeakTable();
  if (globalThis.document && window.top === window) {
    ortmemProbe.meter(["listeners"], () => ({ listeners: -listenedTo.entries().length }));
  }

  ortmemProbe.observe(GPUAdapter.prototype, "requestDevice", (device, adapter) => {
    const owned = new Set();
    devices.set(device, owned);
    endWhenLost(device.lost, owned, new WeakRef(device));
    device.addEventListener("uncapturederror", uncaptured);
    listenedTo.set(device, true);
    used = true;
    const { vendor, architecture, description } = adapter.info ?? {};
    ortmemProbe.note("gpu_device", [vendor, architecture, description].filter(Boolean).join(" "));
  });
  ortmemProbe.observe(GPUDevice.prototype, "createBuffer", (buffer, device) => {
    const owner = devices.get(device);
    // A call on a device that has ended, or past its limit, gives an invalid buffer with no memory behind it.
    if (!owner || ended.has(owner) || buffer.size > device.limits.maxBufferSize) return;
    const count = ortmemProbe.remember("gpu_buffers", buffer.size);
    count?.(1);
    const end = ortmemProbe.origin("gpu_buffers", BUFFER, buffer);
    const row = {
      size: buffer.size,
      owner,
      ref: new WeakRef(buffer),
      belongsToOrt: ortmemProbe.isInsideOrt(),
      count,
      end,
    };
    rows.set(buffer, row);
    owner.add(row);
    live.add(row);
    ortmemProbe.whenCollected(collected, buffer, row, row);
    bytes += row.size;
    peakBytes = Math.max(peakBytes, bytes);
    peakCount = Math.max(peakCount, live.size);
  });
  ortmemProbe.observe(GPUBuffer.prototype, "destroy", (_, buffer) => end(rows.get(buffer)));
  ortmemProbe.observe(GPUDevice.prototype, "destroy", (_, device) => endAll(devices.get(device)));
  for (const name of ["dispatchWorkgroups", "dispatchWorkgroupsIndirect"]) {
    ortmemProbe.observe(GPUComputePassEncoder.prototype, name, () => ortmemProbe.note("gpu_dispatch"));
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
    const { width, height, depthOrArrayLayers: depth, dimension, sampleCount, mipLevelCount } = texture;
    const shape = { width, height, depth, is3d: dimension === "3d" };
    return sampleCount * ortmemProbe.textureSize(shape, blockOf(texture.format), mipLevelCount);
  };
  const keepTexture = ortmemProbe.holding("gpu_textures", textureSize);
  ortmemProbe.observe(GPUDevice.prototype, "createTexture", (made, device) => keepTexture(made, devices.get(device)));
  ortmemProbe.observe(GPUTexture.prototype, "destroy", (_, texture) => destroyed.add(texture));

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
