<script>
  import { remember } from "../store.js";
</script>

<button id="go" onclick={remember}>Go</button>
