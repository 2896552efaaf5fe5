// The nodes of a serialized ONNX model, without its weights. Field numbers are those of `onnx.proto`.

const decoder = new TextDecoder();

/**
 * The fields of a message that have a length: strings, and other messages.
 * @param {Uint8Array} bytes
 * @param {number} wanted
 */
function children(bytes, wanted) {
  const found = [];
  let at = 0;
  const varint = () => {
    let [value, scale] = [0, 1];
    for (; bytes[at] >= 128; scale *= 128) value += (bytes[at++] - 128) * scale;
    return value + (bytes[at++] ?? 0) * scale;
  };
  while (at < bytes.length) {
    const key = varint();
    const wire = key % 8;
    if (wire === 0) varint();
    const size = wire === 2 ? varint() : ([0, 8][wire] ?? 4);
    if (key === 8 * wanted + 2) found.push(bytes.subarray(at, at + size));
    at += size;
  }
  return found;
}

/** @param {Uint8Array} graph @returns {object[]} */
function nodesOf(graph) {
  return children(graph, 1).flatMap((node) => {
    const [inputs, outputs, [name]] = [1, 2, 3].map((field) =>
      children(node, field).map((text) => decoder.decode(text)),
    );
    const inner = children(node, 5).flatMap((attribute) => children(attribute, 6));
    return [{ name: name ?? "", inputs, outputs }, ...inner.flatMap(nodesOf)];
  });
}

/** Those of subgraphs included. @param {Uint8Array} model */
export const readGraph = (model) => children(model, 7).flatMap(nodesOf);
