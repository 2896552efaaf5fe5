// A flame graph made of buttons, so that it zooms by keyboard too. Callers are above what they call.
{
  const NARROWEST = 0.004;
  const LEAST_NAMED = 0.03;

  globalThis.ortmemFlame = (parent, { frames, counts, root }) => {
    const amount = counts ? ortmemUnits.count : ortmemUnits.size;

    /**
     * @param {FlameNode[]} path from the root to this node
     * @param {FlameNode[]} zoomed the path to the node that has the full width
     * @param {number} width of its caller's
     * @returns {HTMLElement}
     */
    const branch = (path, zoomed, width) => {
      const [frame, weight, children] = path[path.length - 1];
      const [label, kind] = frames[frame] ?? ["all", "none"];
      const full = zoomed[zoomed.length - 1][1];
      const button = document.createElement("button");
      button.title = `${label}: ${amount(weight)}, ${((100 * weight) / root[1]).toFixed(1)}%`;
      button.ariaLabel = button.title;
      button.className = kind;
      button.textContent = weight / full >= LEAST_NAMED ? `${label} · ${amount(weight)}` : "";
      // The others are reached with the arrow keys.
      button.tabIndex = weight / full >= LEAST_NAMED ? 0 : -1;
      if (path.length === zoomed.length) button.ariaCurrent = "true";
      button.onclick = () => zoom(path, true);
      button.onkeydown = (event) => move(event, path);
      const below = document.createElement("div");
      if (path.length < zoomed.length) {
        below.append(branch(zoomed.slice(0, path.length + 1), zoomed, 1));
      } else {
        const wide = children.filter((child) => child[1] / full >= NARROWEST);
        below.append(...wide.map((child) => branch([...path, child], zoomed, child[1] / weight)));
      }
      const box = document.createElement("div");
      box.style.width = `${100 * width}%`;
      box.append(button, below);
      return box;
    };

    /** Zooms to the caller, the first callee, or the next frame beside it. @param {KeyboardEvent} event @param {FlameNode[]} path */
    const move = (event, path) => {
      const [node, above] = [path[path.length - 1], path.slice(0, -1)];
      const beside = above.at(-1)?.[2] ?? [];
      /** @type {Record<string, Array<FlameNode | undefined>>} */
      const targets = {
        ArrowUp: above,
        ArrowDown: [...path, node[2][0]],
        ArrowLeft: [...above, beside[beside.indexOf(node) - 1]],
        ArrowRight: [...above, beside[beside.indexOf(node) + 1]],
      };
      const target = targets[event.key];
      if (target) event.preventDefault();
      if (target?.at(-1)) zoom(/** @type {FlameNode[]} */ (target), true);
    };

    /** @param {FlameNode[]} path @param {boolean} focus */
    const zoom = (path, focus) => {
      parent.replaceChildren(branch([root], path, 1));
      if (focus) /** @type {HTMLElement} */ (parent.querySelector("[aria-current]")).focus();
    };

    parent.addEventListener("keydown", (event) => event.key === "Escape" && zoom([root], true));
    if (root[1]) zoom([root], false);
  };
}
