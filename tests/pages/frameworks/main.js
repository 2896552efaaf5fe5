const names = decodeURIComponent(location.pathname).split("/").pop().replace(".html", "").split("+");

for (const name of names) {
  const page = document.getElementById("root");
  const root = names.length > 1 ? page.appendChild(document.createElement("section")) : page;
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
}

// With several parts, #all clicks each one's button once, and #uneven the second's twice and so on.
for (const id of names.length > 1 ? ["all", "uneven"] : []) {
  const onclick = () => {
    document.querySelectorAll("#go").forEach((button, index) => {
      for (let count = id === "all" ? 1 : index + 1; count > 0; count--) button.click();
    });
  };
  document.body.append(Object.assign(document.createElement("button"), { id, textContent: id, onclick }));
}
