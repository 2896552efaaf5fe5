<script>
  const tiles = new Map();

  function step() {
    const tile = new Uint8Array(4096);
    tiles.set(Math.random(), tile); // fault
    // fix: if (tiles.size > 4) tiles.delete(tiles.keys().next().value);
  }
</script>

<button id="go" onclick={step}>Go</button>
