// esbuild, from Go, in its worker. The mistake: a build context for each edit, never disposed.
import * as esbuild from "esbuild-wasm";
import { checksum, leaking, onStep } from "./page.js";

await esbuild.initialize({ wasmURL: "esbuild.wasm" });

let contents = "";
const editor = {
  name: "editor",
  setup(build) {
    build.onResolve({ filter: /.*/ }, ({ path }) => ({ path, namespace: "editor" }));
    build.onLoad({ filter: /.*/ }, () => ({ contents, loader: "ts" }));
  },
};
const shared = await esbuild.context({ entryPoints: ["edit"], plugins: [editor], minify: true, write: false });

onStep(async (step) => {
  contents = `/* ${"A long licence. ".repeat(16_384)} */ export const edit: number = ${step} + 1;`;
  const options = { stdin: { contents, loader: "ts" }, minify: true, write: false };
  const context = leaking ? await esbuild.context(options) : shared; // leaks
  const { outputFiles } = await context.rebuild();
  return checksum(outputFiles[0].contents);
});
