import { withMemory } from "@ortmem/playwright";
import { test as base, expect } from "@playwright/test";

withMemory(base)("caught failures and cached results are no evidence", async ({ page, memory }) => {
  const check = (name) => memory.assertNoLeak(() => page.click(name), { warmup: 1, steps: 3, meters: ["sessions"] });
  await page.goto("");
  await expect(check("#cached")).rejects.toThrow(/^inconclusive.*No model ran in 3 of 3 steps/s);
  await expect(check("#misnamed")).rejects.toThrow(/^error.*input 'x' is missing/s);
  expect((await check("#runs")).model_runs).toEqual([
    { model: "encoder.onnx", source: "page", per_step: 1, failed_per_step: 0 },
  ]);
});
