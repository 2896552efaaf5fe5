<script>
  const lines = $state([]);

  function log() {
    const levels = new Float32Array(600);
    lines.push({ text: `Line ${lines.length}`, levels }); // fault
  }
</script>

<button id="go" onclick={log}>Log</button>
<ul id="log">
  {#each lines as line}
    <li>{line.text}</li>
  {/each}
</ul>
