<script setup>
import { shallowRef } from "vue";

const pictures = shallowRef([]);

function step() {
  const picture = new Uint8ClampedArray(16_000);
  pictures.value = [picture, ...pictures.value]; // fault
  // fix: pictures.value = pictures.value.slice(0, 3);
}
</script>

<template>
  <button id="go" @click="step">Go</button>
</template>
