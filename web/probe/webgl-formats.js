// What a texel, or a block of texels, takes in each of WebGL's formats. Extensions' constants are on no context.
{
  const ASTC_BLOCKS = "4x4 5x4 5x5 6x5 6x6 8x5 8x6 8x8 10x5 10x6 10x8 10x10 12x10 12x12".split(" ");

  /** @returns {Map<number, TexelBlock>} by the constant of an internal format that says its own size */
  const sizedFormats = () => {
    /** @type {Map<number, TexelBlock>} */
    const formats = new Map();
    /** @param {number} first @param {number[]} sizes of this constant and those after it @param {number} [side] */
    const add = (first, sizes, side = 1) => {
      for (const [index, bytes] of sizes.entries()) formats.set(first + index, [bytes, side, side]);
    };
    add(0x8054, [6]); // RGB16
    add(0x8056, [2, 2]); // RGBA4, RGB5_A1
    add(0x805b, [8]); // RGBA16
    add(0x81a5, [2]); // DEPTH_COMPONENT16
    add(0x8229, [1, 2, 2, 4]); // R8, R16, RG8, RG16
    add(0x8cad, [8]); // DEPTH32F_STENCIL8
    add(0x8d48, [1]); // STENCIL_INDEX8
    add(0x8d62, [2]); // RGB565
    add(0x8f98, [2, 4, 6, 8]); // R16_SNORM to RGBA16_SNORM
    add(0x83f0, [8, 8, 16, 16], 4); // S3TC
    add(0x8c4c, [8, 8, 16, 16], 4); // S3TC, sRGB
    add(0x8d64, [8], 4); // ETC1
    add(0x8dbb, [8, 8, 16, 16], 4); // RGTC
    add(0x8e8c, [16, 16, 16, 16], 4); // BPTC
    add(0x9270, [8, 8, 16, 16, 8, 8, 8, 8, 16, 16], 4); // EAC and ETC2
    for (let index = 0; index < 4; index++) formats.set(0x8c00 + index, [8, index % 2 ? 8 : 4, 4]); // PVRTC
    for (const [index, block] of ASTC_BLOCKS.entries()) {
      const [across, down] = block.split("x").map(Number);
      for (const first of [0x93b0, 0x93d0]) formats.set(first + index, [16, across, down]);
    }
    return formats;
  };

  /** @type {Record<string, number>} */
  const CHANNELS = { RGBA: 4, RGB: 3, SRGB: 3, RG: 2, LUMINANCE_ALPHA: 2, R: 1, RED: 1, ALPHA: 1, LUMINANCE: 1 };
  /** @type {Record<string, number>} */
  const TYPE_BYTES = { FLOAT: 4, HALF_FLOAT: 2, UNSIGNED_SHORT: 2, UNSIGNED_INT: 4 };
  /** @type {Map<number, TexelBlock> | undefined} */
  let sized;

  ortmemProbe.webglBlock = (format, formatName, typeName) => {
    sized ??= sizedFormats();
    const block = sized.get(format);
    if (block) return block;
    const [, channels, bits] = formatName.match(/^S?(RGBA|RGB|RG|R)(8|16|32)(?!_ALPHA)/) ?? [];
    if (channels) return [(CHANNELS[channels] * Number(bits)) / 8];
    const count = formatName === "DEPTH_COMPONENT" ? 1 : CHANNELS[formatName];
    if (!count) return [4]; // the packed formats, and the depths of 24 or 32 bits
    return [typeName.startsWith("UNSIGNED_SHORT_") ? 2 : count * (TYPE_BYTES[typeName] ?? 1)];
  };
}
