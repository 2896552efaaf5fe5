export const createTests = () => [{}];

export async function iteration(page) {
  await page.waitForSelector("#go", { visible: true });
  await page.click("#go");
  await page.waitForSelector("#done", { visible: true });
}
