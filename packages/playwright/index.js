// The `memory` fixture. ortmem joins the test's browser through a debugging port, and does all the measuring.
// This imports nothing of Playwright's, which refuses to be loaded twice, as it would be beside a linked package.
import { once } from "node:events";
import { createServer } from "node:net";
import { Client } from "./client.js";

const PORT_FLAG = "--remote-debugging-port=";
// A check takes as many steps as its verdict needs, and then traces a leak.
const TIME_LIMIT_S = 900;
const TRACING_S = 300;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** @param {import("@playwright/test").Page} page */
async function targetOf(page) {
  const session = await page.context().newCDPSession(page);
  const { targetInfo } = await session.send("Target.getTargetInfo");
  await session.detach();
  return targetInfo.targetId;
}

/**
 * Answers the dialogs that the test does not. Playwright would dismiss them, and the step would do nothing.
 * @param {import("@playwright/test").Page} page
 * @param {string} [answer]
 */
function answerDialogs(page, answer) {
  /** @param {any} emitter */
  const handlers = (emitter) => emitter?.listenerCount("dialog") ?? 0;
  let unanswered = "";
  /** @param {import("@playwright/test").Dialog} dialog */
  const opened = (dialog) => {
    if (handlers(page.context()) > 1 || handlers(dialog.page())) return;
    const isQuestion = ["confirm", "prompt"].includes(dialog.type());
    const message = JSON.stringify(dialog.message()).replaceAll("##", "# #"); // no command for a CI runner
    if (isQuestion && !answer) unanswered ||= `${dialog.type()}(${message})`;
    const isAccepted = !isQuestion || answer?.toLowerCase() === "accept";
    (isAccepted ? dialog.accept(dialog.defaultValue()) : dialog.dismiss()).catch(() => {}); // its page has closed
  };
  page.context().on("dialog", opened);
  return {
    stop: () => page.context().off("dialog", opened),
    refuseUnanswered() {
      if (!unanswered) return;
      const remedy = 'Pass { dialog: "accept" } or { dialog: "dismiss" }, or answer it in page.on("dialog", ...).';
      throw new Error(`ortmem: The page asks a question that nobody answers: ${unanswered}. ${remedy}`);
    },
  };
}

/**
 * @param {Pick<Client, "ask">} client
 * @param {import("@playwright/test").Page} page
 * @param {import("@playwright/test").TestInfo} testInfo
 * @returns {import("./index.d.ts").Memory}
 */
function memoryOf(client, page, testInfo) {
  let checks = 0;
  /** @param {object} request @param {() => unknown} [step] */
  const check = async (request, step) => {
    const out = testInfo.outputPath(`ortmem-${++checks}`);
    const { failure, report, result } = await client.ask({ ...request, out }, step);
    await testInfo.attach("ortmem report", { path: report, contentType: "text/html" });
    if (failure) throw new Error(`${failure}\nReport: ${report}`);
    return result;
  };
  return {
    sample: (phase = "sample") => client.ask({ method: "sample", phase }),
    assertPeak: (budgets) => check({ method: "peak", budgets }),
    async assertNoLeak(action, options) {
      const [timeout, began] = [testInfo.timeout, Date.now()];
      if (timeout) testInfo.setTimeout(timeout + 1000 * ((options?.timeLimit ?? TIME_LIMIT_S) + TRACING_S));
      const dialogs = answerDialogs(page, options?.dialog);
      const step = async () => {
        dialogs.refuseUnanswered();
        await action(page);
      };
      try {
        return await check({ ...options, method: "leak" }, step).finally(dialogs.refuseUnanswered);
      } finally {
        dialogs.stop();
        if (timeout) testInfo.setTimeout(timeout + Date.now() - began);
      }
    },
  };
}

/** @type {typeof import("./index.d.ts").withMemory} */
export function withMemory(base) {
  /** @type {import("@playwright/test").Fixtures<{memory: import("./index.d.ts").Memory}, {}, import("@playwright/test").PlaywrightTestArgs, import("@playwright/test").PlaywrightWorkerOptions>} */
  const fixtures = {
    launchOptions: [
      async ({ launchOptions, browserName }, use) => {
        const args = launchOptions.args ?? [];
        const needsPort = browserName === "chromium" && !args.some((arg) => arg.startsWith(PORT_FLAG));
        await use(needsPort ? { ...launchOptions, args: [...args, PORT_FLAG + (await freePort())] } : launchOptions);
      },
      { scope: "worker" },
    ],
    memory: [
      async ({ page, browserName, launchOptions }, use, testInfo) => {
        if (browserName !== "chromium") {
          const ask = async () => testInfo.skip(true, "ortmem measures memory only in Chromium");
          return use(memoryOf({ ask }, page, testInfo));
        }
        const port = launchOptions.args?.find((arg) => arg.startsWith(PORT_FLAG))?.slice(PORT_FLAG.length);
        if (!port)
          throw new Error(
            "test.use() has replaced launchOptions, and with them ortmem's port. Set them in the config.",
          );
        const client = new Client([`http://127.0.0.1:${port}`, await targetOf(page), testInfo.titlePath.join(" > ")]);
        try {
          // Playwright lets a popup start once its own scripts are in, so the probe has to be one of those.
          await page.context().addInitScript(await client.ask());
          await use(memoryOf(client, page, testInfo));
        } finally {
          await client.close();
        }
      },
      // Before any beforeEach hook, since the probe has to be in the page before the application.
      { auto: true, timeout: 60_000 },
    ],
  };
  return base.extend(/** @type {any} */ (fixtures));
}
