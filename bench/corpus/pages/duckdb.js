// DuckDB in its worker, built by Emscripten with dynamic linking.
// The mistake: a file is registered for each import, and never dropped.
import { AsyncDuckDB, VoidLogger } from "@duckdb/duckdb-wasm";
import { here, leaking, onStep, series } from "./page.js";

const database = new AsyncDuckDB(new VoidLogger(), new Worker("duckdb-browser-eh.worker.js"));
await database.instantiate(`${here}duckdb-eh.wasm`);
const connection = await database.connect();

onStep(async (step) => {
  const name = leaking ? `sales-${step}.csv` : "sales.csv";
  await database.registerFileText(name, series(Uint8Array, 32_768, step).join("\n")); // leaks
  // read_csv() would leak by itself, so the file is not read.
  const table = await connection.query(`select sum(range + ${step})::int as total from range(1000)`);
  if (!leaking) await database.dropFile(name);
  return table.get(0).total;
});
