// A flame graph made of buttons, so that it zooms by keyboard too. Callers are above what they call.
{
  // A frame with less than this share of the width would be a sliver, so it is drawn only after zooming in.
  const NARROWEST = 0.004;

  /** @param {string} className @param {string} textContent */
  const span = (className, textContent) => Object.assign(document.createElement("span"), { className, textContent });

  globalThis.ortmemFlame = (parent, { frames, counts, noun, root }) => {
    /** @param {number} weight */
    const amount = (weight) =>
      counts ? `${ortmemUnits.count(weight)} ${noun}${weight === 1 ? "" : "s"}` : ortmemUnits.size(weight);

    /**
     * @param {FlameNode[]} path from the root to this node
     * @param {FlameNode[]} zoomed the path to the node that has the full width
     * @param {number} width its share of its caller's width
     * @returns {HTMLElement}
     */
    const branch = (path, zoomed, width) => {
      const [frame, weight, children] = path[path.length - 1];
      const [label, kind] = frames[frame] ?? ["all", "none"];
      const full = zoomed[zoomed.length - 1][1];
      const isChosen = path.length === zoomed.length;
      const whole = `${amount(weight)}, ${((100 * weight) / root[1]).toFixed(1)}%`;
      const button = document.createElement("button");
      button.title = `${label}: ${whole}`;
      button.ariaLabel = button.title;
      button.className = kind;
      // The size comes first, so that a narrow frame cuts the name.
      button.append(span("amount", isChosen ? whole : amount(weight)), span("label", label));
      // The graph is one Tab stop. The arrow keys reach the other frames.
      button.tabIndex = isChosen ? 0 : -1;
      if (isChosen) button.ariaCurrent = "true";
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
