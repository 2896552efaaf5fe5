<script>
  let captions = $state([]);

  function step() {
    const caption = { id: Math.random(), features: new Float32Array(900) };
    captions = [...captions, caption]; // fault
    // fix: captions = captions.slice(-4);
  }
</script>

<button id="go" onclick={step}>Go</button>
{#each captions as caption (caption.id)}
  <p>{caption.id}</p>
{/each}
