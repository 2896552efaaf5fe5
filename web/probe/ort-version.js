// The version of ort-web, wherever it is bundled. From 1.16 on it is in `env.versions.web`, and before in the wasm file.
{
  const STATIC_DATA = 4 * 1024 * 1024;
  const BEFORE_1_16 = /\0(1\.(?:\d|1[0-5])\.\d)\0/;
  const ANY_VERSION = /\0(1\.\d\d?\.\d)(?=\0)/g;
  /** @type {WeakRef<any> | undefined} */
  let env;

  ortmemProbe.feeds([]);

  /** @param {unknown} versions */
  const noteFrom = (versions) => {
    const web = safe.field(versions, "web");
    if (typeof web !== "string" || typeof safe.field(versions, "common") !== "string") return;
    ortmemProbe.note(`ort_version:${web.slice(0, 80)}`);
  };
  ortmemProbe.intercept(globalThis.Object, "defineProperty", (args) => {
    if (args[1] !== "web" && args[1] !== "logLevel") return undefined;
    return (object, hasFailed) => {
      if (hasFailed) return;
      if (args[1] === "web") noteFrom(object);
      // 1.16 only assigns its version, some time after this.
      else if (Object.hasOwn(object, "versions")) env = new WeakRef(object);
    };
  });

  const isKnown = () => Object.keys(ortmemProbe.facts).some((fact) => fact.startsWith("ort_version:"));
  ortmemProbe.on("first-session", () => {
    noteFrom(safe.field(env?.deref(), "versions"));
    const isWanted = !isKnown() || ortmemProbe.signals.has("inventory");
    for (const [memory, { belongsToOrt }] of isWanted ? ortmemProbe.memoryRows() : []) {
      const data = memory && belongsToOrt ? new Uint8Array(safe.bufferOf(memory)).subarray(0, STATIC_DATA) : undefined;
      const text = data ? ortmemProbe.decode(data, "latin1") : "";
      const old = isKnown() ? undefined : BEFORE_1_16.exec(text)?.[1];
      if (old) ortmemProbe.note(`ort_version:${old}`);
      if (data) ortmemProbe.note("wasm_versions", [...text.matchAll(ANY_VERSION)].map((each) => each[1]).join(" "));
    }
    /^/.test(""); // otherwise V8 keeps the last text that a pattern was tried on
  });
}
