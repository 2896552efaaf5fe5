// Imports a workload, and says where it is wrong if it is.

import { describe, WorkloadError } from "./errors.js";

/**
 * Runs a module through a script element: unlike import(), that reports a syntax error's position.
 * @param {string} url
 * @returns {Promise<ErrorEvent | undefined>}
 */
function firstError(url) {
  return new Promise((resolve) => {
    const listening = new AbortController();
    /** @param {ErrorEvent} [event] */
    const finish = (event) => {
      listening.abort();
      resolve(event);
    };
    addEventListener("error", finish, { signal: listening.signal });
    const script = Object.assign(document.createElement("script"), { type: "module", src: url });
    script.onload = script.onerror = () => finish();
    document.head.append(script);
  });
}

/** @param {string} url */
const fileName = (url) => decodeURIComponent(url.slice(url.lastIndexOf("/") + 1));

/**
 * @param {string} url
 * @returns {Promise<Workload>}
 */
export async function importWorkload(url) {
  const event = await firstError(url);
  const workload = await import(url).catch((error) => {
    const where = event?.lineno ? `${fileName(event.filename)}, line ${event.lineno}` : fileName(url);
    throw new WorkloadError(`${where}: ${describe(error).text.replace(url, fileName(url))}`);
  });
  if (typeof workload.step !== "function") {
    throw new WorkloadError(`${fileName(url)} has no step. Add: export async function step(ctx, i) {}`);
  }
  return workload;
}
