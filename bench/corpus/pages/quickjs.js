// QuickJS, as a sandbox for scripts. The mistake: the handle of a result is never disposed.
import variant from "@jitl/quickjs-wasmfile-release-sync";
import { newQuickJSWASMModuleFromVariant } from "quickjs-emscripten-core";
import { leaking, onStep, ownCounter } from "./page.js";

const context = (await newQuickJSWASMModuleFromVariant(variant)).newContext();
ownCounter(() => context.runtime.computeMemoryUsage().consume(context.dump).memory_used_size);

onStep((step) => {
  const result = context.unwrapResult(context.evalCode(`new Float64Array(16384).fill(${step} + 0.5)`)); // leaks
  const answer = context.getProp(result, 0).consume(context.getNumber);
  if (!leaking) result.dispose();
  return answer;
});
