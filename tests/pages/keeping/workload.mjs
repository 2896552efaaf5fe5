// For `ortmem run`. The parameters are the settings of keeper.mjs.

import { keep } from "./keeper.mjs";

export const step = (ctx, i) => keep(ctx.params, i);
