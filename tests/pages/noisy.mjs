export async function step(_, i) {
  console.log(i, new Array(50_000).fill(i), new ArrayBuffer(100_000));
  alert("in the way");
}
