// DuckDB again. Here the leak is the package's own: it keeps the bytes of each Arrow table, even once that is dropped.
import { AsyncDuckDB, VoidLogger } from "@duckdb/duckdb-wasm";
import { makeTable } from "apache-arrow";
import { here, leaking, onStep, series } from "./page.js";

const ROWS = 250_000;
const database = new AsyncDuckDB(new VoidLogger(), new Worker("duckdb-browser-eh.worker.js"));
await database.instantiate(`${here}duckdb-eh.wasm`);
const connection = await database.connect();

onStep(async (step) => {
  const readings = makeTable({ level: series(Float64Array, ROWS, step) });
  if (leaking) await connection.insertArrowTable(readings, { name: "readings" }); // leaks
  const source = leaking ? "readings" : `(select 1 + (range + ${step}) % 97 as level from range(${ROWS}))`;
  const total = await connection.query(`select sum(level)::double as total from ${source}`);
  if (leaking) await connection.query("drop table readings");
  return total.get(0).total;
});
