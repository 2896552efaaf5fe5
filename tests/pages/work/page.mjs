// What both scripts of the page use. A leak is a mebibyte.

export const query = new URLSearchParams(location.search);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const kept = [];
globalThis.worksEnded = 0;

export function keep() {
  globalThis.worksEnded++;
  kept.push(new ArrayBuffer(2 ** 20));
}

export function show(text) {
  document.querySelector("#answer").textContent = text;
}

/** A button for each case. As real applications do, it shows an error and does not throw it. */
export function addButtons(cases) {
  for (const [id, act] of Object.entries(cases)) {
    const button = Object.assign(document.createElement("button"), { id, textContent: id });
    button.onclick = () => act()?.catch?.((error) => show(error.message));
    document.body.append(button);
  }
}
