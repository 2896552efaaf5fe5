import { withMemory } from "@ortmem/playwright";
import { test as base, expect } from "@playwright/test";

withMemory(base)("steps that fail or ask are no evidence", async ({ page, memory }) => {
  const check = (name, more) =>
    memory.assertNoLeak(() => page.click(name), { warmup: 0, steps: 4, meters: ["listeners"], ...more });
  const keeping = { warmup: 10, meters: ["array_buffers"], explain: false };
  await page.goto("");
  await expect(check("#throws")).rejects.toThrow(/^error.*session is not defined/s);
  await check("#throws", { ignoreErrors: ["session"] });
  await expect(check("#dead")).rejects.toThrow("None of the page's code ran");
  await expect(check("#asks")).rejects.toThrow('Pass { dialog: "accept" }');
  await expect(check("#asks", { dialog: "accept", ...keeping })).rejects.toThrow(/^leak of 1.00 MiB/);
  page.on("dialog", (dialog) => dialog.accept());
  await expect(check("#asks", keeping)).rejects.toThrow(/^leak of 1.00 MiB/);
});
