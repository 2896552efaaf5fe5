// Puts a C++ exception into words. Older builds throw only its address, as a bare number.
{
  const LONGEST = 4000;
  // ORT's own exception keeps its text within this many words of its start.
  const OBJECT_WORDS = 16;

  /** @param {Uint8Array} bytes @param {number} at @returns {string} "" unless a C string is there */
  const stringAt = (bytes, at) => {
    let text = "";
    for (let i = at; at > 0 && i < bytes.length && text.length < LONGEST; i++) {
      if (bytes[i] === 0) return text;
      if (bytes[i] < 9 || (bytes[i] > 13 && bytes[i] < 32)) return "";
      text += String.fromCharCode(bytes[i]);
    }
    return text;
  };

  /** @param {string} mangled such as `St9bad_alloc` or `N11onnxruntime20OnnxRuntimeExceptionE` */
  const demangle = (mangled) => {
    const parts = /^N?St/.test(mangled) ? ["std"] : [];
    let rest = mangled.replace(/^N?(St)?/, "");
    for (let length = /^\d+/.exec(rest); length; length = /^\d+/.exec(rest)) {
      const end = length[0].length + Number(length[0]);
      if (end > rest.length) return "";
      parts.push(rest.slice(length[0].length, end));
      rest = rest.slice(end);
    }
    return rest === "" || rest === "E" ? parts.filter((part) => part !== "__2").join("::") : "";
  };

  ortmemProbe.explain = (thrown) => {
    const object = thrown >>> 0;
    for (const memory of ortmemProbe.memories()) {
      const bytes = new Uint8Array(safe.bufferOf(memory));
      const words = new Uint32Array(safe.bufferOf(memory));
      /** @param {number} address */
      const u32 = (address) => (address > 0 && address % 4 === 0 ? (words[address / 4] ?? 0) : 0);
      // The type_info, which names the type, lies before the object's vtable. ORT's own classes are
      // built without that, but the runtime's header before the object, 16 or 24 bytes, has it too.
      const infos = [u32(u32(object) - 4), ...[20, 12, 8].map((offset) => u32(object - offset))];
      const type = infos.map((info) => info && demangle(stringAt(bytes, u32(info + 4)))).find(Boolean);
      if (!type) continue;
      const searched = type.includes("::bad_") ? 1 : type.startsWith("std::") ? 2 : OBJECT_WORDS;
      let what = "";
      for (let word = 1; word < searched; word++) {
        const text = stringAt(bytes, u32(object + 4 * word));
        if (text.length > what.length && /^[ -~]{4}/.test(text)) what = text;
      }
      return what ? `${type}: ${what.trim()}` : type;
    }
    return undefined;
  };
}
