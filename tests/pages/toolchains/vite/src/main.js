import { remember } from "./store.js";

document.getElementById("go").onclick = remember;
