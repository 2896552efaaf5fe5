// The form that leads to a live page, and the file picker beside it. The address holds every choice.

import { byId, complain, post } from "./dom.js";

/** @type {HTMLFormElement} */
const form = byId("choices");

/** What the page's controls say now. */
function chosen() {
  const choices = new URLSearchParams();
  const fields = new FormData(form);
  for (const [name, value] of fields) {
    // A scenario's parameters mean nothing to another scenario.
    const isStale = name.startsWith("param.") && fields.get("scenario") !== form.dataset.scenario;
    if (value && !isStale) choices.set(name, String(value));
  }
  const count = byId("count");
  if (count?.checkValidity() && count.value !== count.defaultValue) choices.set("steps", count.value);
  return choices;
}

/** @param {URLSearchParams} choices @param {string} model its name, or nothing for the scenario's own */
function withModel(choices, model) {
  const kept = [...choices].filter(([name]) => !/^(model$|shape\.|input\.)/.test(name));
  return new URLSearchParams(model ? [...kept, ["model", model]] : kept);
}

/**
 * Leaves this page only for one that the server can make.
 * @param {"model" | "choices"} control
 * @param {() => URLSearchParams | Promise<URLSearchParams>} choose
 */
async function open(control, choose) {
  const status = byId(`${control}-status`) ?? {};
  complain(control);
  status.textContent = control === "model" ? "Reading the model…" : "Opening…";
  try {
    const { query } = await post(`/choices?${await choose()}`, form.dataset.scenario ?? "");
    location.assign(`/live?${query}`);
  } catch (error) {
    complain(control, /** @type {Error} */ (error).message);
  }
  status.textContent = "";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  open("choices", chosen);
});

function pointCards() {
  for (const card of /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll(".scenarios a"))) {
    const choices = chosen();
    choices.set("scenario", card.textContent);
    card.search = String(choices);
  }
}
form.addEventListener("change", () => {
  pointCards();
  // The index keeps its choices in its address, so that Back finds them.
  if (!form.dataset.scenario) history.replaceState(null, "", `/?${chosen()}`);
});

// Back may bring this page as it was left, with the next page's choices in its menus.
addEventListener("pageshow", () => {
  if (form.dataset.scenario) form.reset();
  pointCards();
});

byId("unpick")?.addEventListener("click", () => open("model", () => withModel(chosen(), "")));
byId("model")?.addEventListener("change", async (/** @type {{target: HTMLInputElement}} */ { target }) => {
  if (!target.files?.length) return;
  const body = new FormData();
  for (const file of target.files) body.append("file", file, encodeURIComponent(file.name));
  await open("model", async () => withModel(chosen(), (await post("/models", body)).model));
  target.value = "";
});
