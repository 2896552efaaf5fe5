<script setup>
import { reactive } from "vue";

const scene = reactive({ label: "street", boxes: [] });

function step() {
  const mask = new Uint8Array(5000);
  scene.boxes.unshift({ mask, id: Math.random() }); // fault
  // fix: scene.boxes.splice(4);
}
</script>

<template>
  <button id="go" @click="step">Go</button>
  <div v-for="box in scene.boxes" :key="box.id">{{ box.id }}</div>
</template>
