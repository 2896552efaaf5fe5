// The bytes of a texture, for WebGL and WebGPU alike.

ortmemProbe.textureSize = ({ width, height, depth = 1, is3d = false }, [bytes, across = 1, down = 1], levels = 1) => {
  let total = 0;
  for (let level = 0; level < levels; level++) {
    const [w, h, d] = [width, height, depth].map((size) => Math.max(1, size >> level));
    total += Math.ceil(w / across) * Math.ceil(h / down) * (is3d ? d : depth) * bytes;
    if (w === 1 && h === 1 && (d === 1 || !is3d)) break;
  }
  return width && height ? total : 0;
};
