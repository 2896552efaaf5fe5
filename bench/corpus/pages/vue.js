// Vue. The mistake: a watcher made after an await belongs to no component, so nothing stops it.
import { createApp, h, nextTick, onMounted, onUnmounted, ref, watch } from "vue";
import { leaking, onStep, series, stage } from "./page.js";

const zoom = ref(1);
const shown = ref(0);

const Chart = {
  props: ["step"],
  setup(props) {
    const points = series(Float32Array, 32_768, props.step);
    const top = ref(points[0]);
    let stop;
    onMounted(async () => {
      await nextTick();
      stop = watch(zoom, (factor) => (top.value = factor * points[0])); // leaks
    });
    if (!leaking) onUnmounted(() => stop());
    return () => h("p", `Top: ${top.value}`);
  },
};

createApp(() => h(Chart, { key: shown.value, step: shown.value })).mount(stage);
onStep(async (step) => {
  shown.value = step + 1;
  await nextTick();
  return stage.textContent;
});
