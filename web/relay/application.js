// Takes the commands of `measure/targets/application/relayed.py` in an application's page, and uses its controls.
// It is served in one classic script, after the probe, `agent.js` and `sampler.js`.

import { dataOf, Sampler } from "./sampler.js";

const sampler = new Sampler();
const [download, Socket] = [globalThis.fetch, ortmemProbe.unwrapped(WebSocket)];

/** CSS, which may end in :has-text("..."); or text=... @param {string} selector */
const matches = (selector) => {
  const [, css, quoted] = /^(.*?)(?::has-text\((".*"|'.*')\))?$/s.exec(selector) ?? [];
  const plain = /^text=(.*)$/s.exec(selector)?.[1];
  const text = (plain ?? quoted)?.replace(/^(["'])(.*)\1$/s, "$2").toLowerCase() ?? "";
  const found = [...document.querySelectorAll(plain ? "body *" : css)];
  const having = found.filter((each) => (each.textContent ?? "").replace(/\s+/g, " ").toLowerCase().includes(text));
  return /** @type {HTMLInputElement[]} */ (
    plain ? having.filter((each) => !having.some((other) => other !== each && each.contains(other))) : having
  );
};

/** A file's field is often hidden. @param {string} kind @param {string} selector */
const controlFor = (kind, selector) =>
  matches(selector).find((each) => kind === "upload" || each.getClientRects().length);

/** @type {Record<string, (element: HTMLInputElement, given: any) => unknown>} Each gives false for the wrong element. */
const GESTURES = {
  click(element) {
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) {
      const Kind = type.startsWith("pointer") ? PointerEvent : MouseEvent;
      element.dispatchEvent(new Kind(type, { bubbles: true, cancelable: true, composed: true }));
    }
    element.click();
  },
  fill(element, text) {
    // React hears only of a value that the browser's own setter has set.
    const setValue = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(element), "value")?.set;
    if (element.isContentEditable) element.textContent = text;
    else if (element.matches("input, textarea")) setValue?.call(element, text);
    else return false;
    return changed(element);
  },
  async upload(element, { url, name }) {
    if (element.type !== "file") return false;
    const [blob, transfer] = [await (await download(url)).blob(), new DataTransfer()];
    transfer.items.add(new File([blob], name, { type: blob.type }));
    element.files = transfer.files;
    return changed(element);
  },
};

/** @param {Element} element */
function changed(element) {
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));
  return true;
}

/** @type {Record<string, (argument: any) => unknown>} */
const COMMANDS = {
  relay: ([method, argument]) => sampler.relay(method, argument),
  loaded: () => document.readyState === "complete",
  /** Gives undefined for an invalid selector. */
  find([kind, selector]) {
    try {
      const element = controlFor(kind, selector);
      if (!element) return "missing";
      return kind !== "wait-for" && element.matches(":disabled") ? "disabled" : "ready";
    } catch {
      return undefined;
    }
  },
  async perform([kind, selector, given]) {
    const element = controlFor(kind, selector);
    return !element || (await GESTURES[kind](element, given)) !== false;
  },
};

for (const type of ["alert", "confirm", "prompt"]) {
  /** @type {any} */ (globalThis)[type] = (message = "", preset = "") => {
    const isAccepted = ortmemPlace.dialog === "accept";
    sampler.events.push(["page", { kind: "dialog", type, text: `${type}("${`${message}`.slice(0, 200)}")` }]);
    return type === "prompt" ? (isAccepted ? preset : null) : isAccepted;
  };
}

const socket = new Socket(new URL("../channel", ortmemPlace.probe.replace("http", "ws")));
// The browser's own function, so that answering is no part of a step's work.
const send = ortmemProbe.unwrapped(socket.send).bind(socket);
socket.onmessage = async (event) => {
  const [command, argument] = JSON.parse(dataOf.call(event));
  send(JSON.stringify({ answer: await COMMANDS[command](argument) }));
};
socket.onclose = () => ortmemPlace.lobby && location.replace(ortmemPlace.lobby);
