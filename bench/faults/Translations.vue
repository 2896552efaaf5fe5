<script setup>
import { reactive } from "vue";

const known = reactive(new Map());
let sentence = 0;

function step() {
  const tokens = new Array(400).fill(sentence + 0.5);
  known.set(`sentence ${sentence++}`, tokens); // fault
  // fix: known.delete(`sentence ${sentence - 5}`);
}
</script>

<template>
  <button id="go" @click="step">Go</button>
</template>
