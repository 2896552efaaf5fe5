<script setup>
import { ref, watch } from "vue";

const theme = ref("light");

function open() {
  const palette = new Float64Array(500);
  watch(theme, () => palette.fill(0)); // fault
}
</script>

<template>
  <button id="go" @click="open">{{ theme }}</button>
</template>
