<script>
  import { writable } from "svelte/store";

  const volume = writable(1);
  let unsubscribe;

  function step() {
    const gains = new Float32Array(1200);
    // fix: unsubscribe?.();
    unsubscribe = volume.subscribe((level) => gains.fill(level)); // fault
  }
</script>

<button id="go" onclick={step}>Go</button>
