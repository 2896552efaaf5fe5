import { svelte } from "@sveltejs/vite-plugin-svelte";
import vue from "@vitejs/plugin-vue";

export default { plugins: [vue(), svelte()], base: "./", build: { sourcemap: true }, logLevel: "warn" };
