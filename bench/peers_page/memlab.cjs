module.exports = {
  url: () => process.env.PEERS_URL,
  async action(page) {
    await page.waitForSelector("#go", { visible: true });
    await page.click("#go");
    await page.waitForSelector("#done", { visible: true });
  },
  async back() {},
};
