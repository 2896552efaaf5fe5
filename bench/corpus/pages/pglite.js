// PGlite: Postgres, built by Emscripten with dynamic linking. The mistake: a listener for each search, never removed.
import { PGlite } from "@electric-sql/pglite";
import { leaking, onStep } from "./page.js";

const database = await PGlite.create();

onStep(async (step) => {
  const { rows } = await database.query("select n, md5((n + $1)::text) as hash from generate_series(1, 500) n", [step]);
  const stop = await database.listen("changes", () => rows.splice(0)); // leaks
  if (!leaking) await stop();
  return `${rows.length} rows from ${rows[0].hash}`;
});
