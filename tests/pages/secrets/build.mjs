// As a bundler does, this puts the values of variables into the code, and quotes them when it fails.
import { cpSync, readFileSync, writeFileSync } from "node:fs";

const values = { ...process.env, C: readFileSync(".env", "utf8").split("=")[1].trim() };
values.SIZE = readFileSync("size.txt", "utf8").trim();
if (process.argv[2] === "fail") throw new Error(`Cannot log in with ${values.A}, ${values.B} or ${values.C}`);
cpSync("index.html", "dist/index.html");
writeFileSync(
  "dist/main.js",
  readFileSync("main.js", "utf8").replace(/\$([A-Z]+)\b/g, (name, key) => values[key] ?? name),
);
