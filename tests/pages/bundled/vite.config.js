export default { build: { sourcemap: true }, worker: { format: "es" }, logLevel: "error" };
