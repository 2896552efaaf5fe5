// Failures that ort refuses before a graph is loaded or run, caught by the workload.

let session;

export async function setup(ctx) {
  session = await ctx.createSession();
}

export async function step(ctx) {
  const attempt =
    ctx.params.how === "corrupt"
      ? ctx.createSession({}, new Uint8Array(100_000).fill(0xff))
      : session.run({ x: new ctx.ort.Tensor("int32", new Int32Array(512), [1, 512]) });
  const failed = await attempt.then(
    () => false,
    () => true,
  );
  if (!failed) throw new Error("ort accepted it");
}
