// The form that leads to a live page, and the file picker beside it. The address holds every choice.

import { byId, complain, post } from "./dom.js";

/** @type {HTMLFormElement} */
const form = byId("choices");

form.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) {
    // A scenario's parameters, and its model's inputs, mean nothing to another scenario.
    const isStale = name.includes(".") && formData.get("scenario") !== form.dataset.scenario;
    if (!value || isStale) formData.delete(name);
  }
});

byId("model")?.addEventListener("change", async (/** @type {{target: HTMLInputElement}} */ { target }) => {
  if (!target.files?.length) return;
  const body = new FormData();
  for (const file of target.files) body.append("file", file, encodeURIComponent(file.name));
  byId("status").textContent = "Reading the model…";
  try {
    const { model } = await post("/models", body);
    const kept = [...new URLSearchParams(location.search)].filter(([name]) => !/^(model$|shape\.|input\.)/.test(name));
    location.search = String(new URLSearchParams([...kept, ["model", model]]));
  } catch (error) {
    byId("status").textContent = "";
    complain(/** @type {Error} */ (error).message);
    target.value = "";
  }
});
