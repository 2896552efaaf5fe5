<script>
export default {
  data() {
    return { answers: {}, asked: 0 };
  },
  methods: {
    ask() {
      const logits = new Float32Array(1500);
      this.answers[`question ${this.asked++}`] = logits; // fault
      // fix: delete this.answers[`question ${this.asked - 4}`];
    },
  },
};
</script>

<template>
  <button id="go" @click="ask">{{ asked }}</button>
</template>
