module.exports = {
  url: () => process.env.PEERS_URL,
  async action(page) {
    await page.waitForSelector("#go", { visible: true });
    for (let cycle = 0; cycle < Number(process.env.PEERS_CYCLES); cycle++) {
      await page.click("#go");
      await page.waitForSelector("#done", { visible: true });
    }
  },
  async back() {},
};
