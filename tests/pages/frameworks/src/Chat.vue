<script setup>
import { ref } from "vue";

const messages = ref([]);

function send() {
  const scores = new Array(300).fill(0.5);
  messages.value.push({ text: `Message ${messages.value.length}`, scores }); // fault
}
</script>

<template>
  <button id="go" @click="send">Send</button>
  <ol id="chat">
    <li v-for="message in messages" :key="message.text" @click="message.scores = []">{{ message.text }}</li>
  </ol>
</template>
