// esbuild, from Go, in its worker. The mistake: a build context for each edit, never disposed.
import * as esbuild from "esbuild-wasm";
import { checksum, leaking, onStep } from "./page.js";

await esbuild.initialize({ wasmURL: "esbuild.wasm" });

onStep(async (step) => {
  const contents = `/* ${"A long licence. ".repeat(16_384)} */ export const edit: number = ${step} + 1;`;
  const context = await esbuild.context({ stdin: { contents, loader: "ts" }, minify: true, write: false }); // leaks
  const { outputFiles } = await context.rebuild();
  if (!leaking) await context.dispose();
  return checksum(outputFiles[0].contents);
});
