// Ordinary uses of ort that grow. `how` chooses one.
//   rare:   one path in `every` returns before release().
//   shapes: each run has a new length.
//   sql:    ort is used correctly, and sql.js statements are freed only with `frees`. The test adds sql.js's files.

let session;
let database;

export async function setup(ctx) {
  if (ctx.params.how !== "rare") session = await ctx.createSession();
  if (ctx.params.how !== "sql") return;
  const script = Object.assign(document.createElement("script"), { src: "./sql-wasm.js" });
  await new Promise((onload) => document.head.append(Object.assign(script, { onload })));
  database = new (await globalThis.initSqlJs({ locateFile: () => "./sql-wasm.wasm" })).Database();
  database.run("create table t(x)");
}

export async function step(ctx, i) {
  const { how, every, frees } = ctx.params;
  const used = session ?? (await ctx.createSession());
  await ctx.run(used, how === "shapes" ? { length: 8 + i } : undefined);
  if (how === "rare" && (!every || i % every !== 0)) await ctx.release(used);
  if (how === "sql") {
    const statement = database.prepare("select * from t where x = ?");
    statement.bind([i]);
    if (frees) statement.free();
  }
}

export async function teardown(ctx) {
  if (session) await ctx.release(session);
}
