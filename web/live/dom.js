// Small helpers of the live page.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/** @param {string} [text] shown as a problem, or nothing */
export function complain(text = "") {
  byId("error").textContent = text;
  byId("error").hidden = !text;
}

/**
 * Asks `ortmem serve`.
 * @param {string} path
 * @param {BodyInit} body
 * @returns {Promise<any>}
 */
export async function post(path, body) {
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("ortmem serve does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
