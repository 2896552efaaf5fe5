<script setup>
import { ref, watchEffect } from "vue";

const filter = ref("none");
let stop;

function step() {
  const pixels = new Uint32Array(2000);
  // fix: stop?.();
  stop = watchEffect(() => pixels.fill(filter.value.length)); // fault
}
</script>

<template>
  <button id="go" @click="step">Go</button>
</template>
