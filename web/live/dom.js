// Small helpers of the live page.

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/**
 * @param {"steps" | "round" | "model" | "choices"} control the one that it is shown beside
 * @param {string} [text] a problem, or nothing
 */
export function complain(control, text = "") {
  const shown = Object.assign(byId(`${control}-error`), { textContent: text, hidden: !text });
  if (text) shown.scrollIntoView({ block: "nearest" });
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

/** @param {number} count @param {string} noun in the singular */
export const counted = (count, noun) => `${ortmemUnits.count(count)} ${noun}${count === 1 ? "" : "s"}`;
