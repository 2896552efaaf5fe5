// Goes wrong in step 3, in the way that `how` names.

const kept = [];
const never = () => new Promise(() => {});

const WAYS = {
  spin() {
    for (;;);
  },
  pending: never,
  throw() {
    throw new TypeError("[bold]planted[/bold]");
  },
  uncaught() {
    setTimeout(() => {
      throw new Error("planted where no promise sees it");
    });
    return never();
  },
  navigate() {
    location.href = "about:blank";
    return never();
  },
  // Bounded, in case the guard that this tests is broken.
  hog() {
    while (kept.length < 64) kept.push(new Uint8Array(2 ** 25).fill(1));
    return never();
  },
  spike() {
    new Uint8Array(300 * 2 ** 20).fill(1).buffer.transfer(0);
  },
  heap() {
    for (;;) kept.push(new Array(2 ** 20).fill(0.5));
  },
};

export async function step(ctx, i) {
  if (i === 3) await WAYS[ctx.params.how]();
}
