// Makes a 1 MiB buffer in each step, which then ends in the way that `how` names.

const kept = [];
let device;

export async function step(ctx) {
  const { how } = ctx.params;
  if (!device || how === "device") device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const buffer = device.createBuffer({ size: 2 ** 20, usage: GPUBufferUsage.STORAGE });
  if (how !== "collected") kept.push(buffer);
  if (how === "destroy") buffer.destroy();
  if (how === "invalid") {
    device.queue.writeBuffer(buffer, 0, new Uint8Array(4)); // its usage does not allow that
    await device.queue.onSubmittedWorkDone();
  }
  if (how === "device") {
    // Neither of these two has memory behind it. An error that a scope takes is the page's own business.
    device.pushErrorScope("validation");
    kept.push(device.createBuffer({ size: 2 * device.limits.maxBufferSize, usage: GPUBufferUsage.STORAGE }));
    await device.popErrorScope();
    device.destroy();
    kept.push(device.createBuffer({ size: 2 ** 20, usage: GPUBufferUsage.STORAGE }));
  }
}
