// Each secret begins with the marker, which this file never spells out. `build.mjs` puts values in for $NAME.
const madeUp = (name) => ["S3", "CRET", name].join("");
const accounts = { [madeUp("Key")]: { history: [] } };
const list = Object.assign(document.createElement("ul"), { id: madeUp("Id") });
const typed = () => [...document.querySelectorAll("input")].map((field) => field.value);
document.body.append(list);
let clicks = 0;

document.querySelector("#go").onclick = () => {
  for (const { history } of Object.values(accounts)) history.push(["$A", "$B", "$C", new ArrayBuffer($SIZE)]);
  list.append(document.createElement("li"));
  console.error("typed", ...typed());
  if (++clicks !== 2) return;
  import(`./gone.js?key=${madeUp("Import")}`).catch(() => {});
  const address = `https://me:${madeUp("Login")}@api.example.test/v1?key=${madeUp("Query")}#${madeUp("Fragment")}`;
  throw new Error(`401 from ${address} for ${typed()}, $A, $B and $C, at ${location.href}`);
};
document.querySelector("#ask").onclick = () => confirm(`Send ${typed()}?`);
