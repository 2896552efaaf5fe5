<script setup>
import { onWatcherCleanup, ref, watch } from "vue";

const zoom = ref(1);
const step = () => zoom.value++;

watch(zoom, (scale) => {
  const redraw = () => console.log(scale);
  window.addEventListener("scroll", redraw); // fault
  // fix: onWatcherCleanup(() => window.removeEventListener("scroll", redraw));
});
</script>

<template>
  <button id="go" @click="step">Go</button>
</template>
