import { appendFileSync, cpSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";

appendFileSync(process.env.BUILD_COUNTER, ".");
const widget = createRequire(realpathSync("node_modules/kit/package.json")).resolve("widget");
for (const file of ["index.html", "main.js"]) cpSync(file, `dist/${file}`);
cpSync(widget, "dist/widget.js");
