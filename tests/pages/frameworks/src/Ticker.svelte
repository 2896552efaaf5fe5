<script>
  let speed = $state(1);

  $effect(() => {
    const trail = new Float32Array(1000).fill(speed);
    setInterval(() => trail.reverse(), 600_000); // fault
  });
</script>

<button id="go" onclick={() => speed++}>{speed}</button>
