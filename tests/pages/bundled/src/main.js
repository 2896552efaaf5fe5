import { search } from "./search.js";

document.getElementById("search").onclick = search;
