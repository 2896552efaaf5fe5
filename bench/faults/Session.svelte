<script>
  const session = $state({ user: "a", events: [] });

  function step() {
    const event = { at: Date.now(), embedding: new Float32Array(384) };
    session.events.push(event); // fault
    // fix: if (session.events.length > 5) session.events.shift();
  }
</script>

<button id="go" onclick={step}>Go</button>
