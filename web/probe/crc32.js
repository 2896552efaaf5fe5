// The CRC-32 of some bytes, which names a model. The browser's own digests would copy it, and so raise the peak.
{
  /** @type {Int32Array | undefined} */
  let table;

  const makeTable = () => {
    const made = new Int32Array(1024);
    for (let byte = 0; byte < 256; byte++) {
      made[byte] = byte;
      for (let bit = 0; bit < 8; bit++) made[byte] = (made[byte] >>> 1) ^ (made[byte] & 1 ? 0xedb88320 : 0);
    }
    for (let at = 256; at < 1024; at++) made[at] = (made[at - 256] >>> 8) ^ made[made[at - 256] & 255];
    return made;
  };

  /** @param {Int32Array} words @param {Int32Array} known */
  const ofWords = (words, known) => {
    let crc = -1;
    for (let at = 0; at < words.length; at++) {
      crc ^= words[at];
      crc =
        known[768 + (crc & 255)] ^
        known[512 + ((crc >>> 8) & 255)] ^
        known[256 + ((crc >>> 16) & 255)] ^
        known[crc >>> 24];
    }
    return crc;
  };

  ortmemProbe.crc32 = (bytes) => {
    table ??= makeTable();
    const words = new Int32Array(bytes.buffer, bytes.byteOffset, bytes.length >>> 2);
    let crc = ofWords(words, table);
    for (const byte of bytes.subarray(4 * words.length)) crc = (crc >>> 8) ^ table[(crc ^ byte) & 255];
    return (~crc >>> 0).toString(16).padStart(8, "0");
  };
}
