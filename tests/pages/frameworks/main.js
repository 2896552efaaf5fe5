const name = location.pathname.split("/").pop().replace(".html", "");
const root = document.getElementById("root");
const { default: App } = await import.meta.glob("./src/*")[`./src/${name}`]();

if (name.endsWith(".jsx")) {
  const [{ createElement }, { createRoot }] = await Promise.all([import("react"), import("react-dom/client")]);
  createRoot(root).render(createElement(App));
} else if (name.endsWith(".vue")) {
  (await import("vue")).createApp(App).mount(root);
} else if (name.endsWith(".svelte")) {
  (await import("svelte")).mount(App, { target: root });
} else {
  root.append(Object.assign(document.createElement("button"), { id: "go", textContent: "Go", onclick: App }));
}
