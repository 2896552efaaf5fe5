<script>
  let tool = $state(0);
  const step = () => tool++;

  $effect(() => {
    const chosen = tool;
    const moved = () => console.log(chosen);
    document.body.addEventListener("pointermove", moved); // fault
    // fix: return () => document.body.removeEventListener("pointermove", moved);
  });
</script>

<button id="go" onclick={step}>Go</button>
