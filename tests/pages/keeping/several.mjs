// For `ortmem run`. The parameter `each` has the settings of several keepers, which work side by side.

export async function step(ctx, i) {
  for (const [number, settings] of ctx.params.each.entries()) {
    const { keep } = await import(`./keeper.mjs?${number}`);
    await keep(settings, i);
  }
}
