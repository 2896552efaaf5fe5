import { withMemory } from "@ortmem/playwright";
import { test as base, expect } from "@playwright/test";

const test = withMemory(base);

test("searching leaks nothing", async ({ page, memory }) => {
  await page.goto("");
  await memory.assertNoLeak(
    async () => {
      await page.locator("#search").click();
      await expect(page.locator("#done")).toBeVisible({ timeout: 30_000 });
    },
    { steps: 40 },
  );
  await memory.assertPeak({ wasm_size: "64 MiB" });
});
