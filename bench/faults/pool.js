class Pool {
  #busy = new Set();

  take() {
    const buffer = new ArrayBuffer(8192);
    this.#busy.add(buffer); // fault
    return buffer;
  }

  give(buffer) {
    this.#busy.delete(buffer);
  }
}

const pool = new Pool();

export default function step() {
  const buffer = pool.take();
  new Uint8Array(buffer).fill(1);
  // fix: pool.give(buffer);
}
