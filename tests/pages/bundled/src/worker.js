import { remember } from "./store.js";

addEventListener("message", () => remember(8192));
