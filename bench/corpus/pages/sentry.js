// Sentry wraps timers, listeners, fetch and the console. The mistake: attachments added to a scope that lasts.
import * as Sentry from "@sentry/browser";
import { leaking, onStep, series } from "./page.js";

let sent = "";
Sentry.init({
  dsn: `http://key@${location.host}/1`,
  // The default of 100 would fill during the steps, and a short run cannot tell that from a leak.
  maxBreadcrumbs: 5,
  transport: () => ({
    send: async ([, items]) => {
      sent = items.find(([header]) => header.type === "event")?.[1].exception.values[0].value ?? sent;
      return {};
    },
    flush: async () => true,
  }),
});

onStep(async (step) => {
  const attachment = { filename: "state.bin", data: series(Uint8Array, 65_536, step) };
  if (leaking) Sentry.getCurrentScope().addAttachment(attachment); // leaks
  Sentry.captureException(new Error(`Failure ${step}`), { attachments: leaking ? [] : [attachment] });
  await Sentry.flush();
  return sent;
});
