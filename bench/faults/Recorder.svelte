<script>
  let takes = $state.raw([]);

  function step() {
    const take = new Int16Array(8000);
    takes = takes.concat([take]); // fault
    // fix: takes = takes.slice(-2);
  }
</script>

<button id="go" onclick={step}>Go</button>
<p>{takes.length}</p>
