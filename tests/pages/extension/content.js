document.querySelector("#picture").addEventListener("click", () => {
  URL.createObjectURL(new Blob([new Uint8Array(32768)]));
});
const selections = [];
document.querySelector("#select").addEventListener("click", () => {
  selections.push(new Uint8Array(16384));
});
for (const name of ["tidy", "worker", "huge"]) {
  document.querySelector(`#${name}`).addEventListener("click", () => chrome.runtime.sendMessage(name));
}
