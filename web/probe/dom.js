// The browser's own getters and methods of events and nodes. Frameworks patch these, and custom elements override them.

const nodeLists = safe.members(globalThis.NodeList?.prototype, "length");
const inDocument = safe.members(globalThis.Document?.prototype, "querySelectorAll");
const inElement = safe.members(globalThis.Element?.prototype, "querySelectorAll");

/** @param {NodeList} list @returns {any[]} */
const arrayOf = (list) => Array.from({ length: nodeLists.length(list) }, (_, index) => list[index]);

/** @type {ReturnType<typeof safe.members>} */
export const dom = {
  ...safe.members(globalThis.EventTarget?.prototype, "addEventListener removeEventListener"),
  ...safe.members(globalThis.Event?.prototype, "composedPath target type"),
  ...safe.members(
    globalThis.Node?.prototype,
    "childNodes contains isConnected nextSibling nodeName nodeType parentElement parentNode textContent",
  ),
  ...safe.members(
    globalThis.Element?.prototype,
    "childElementCount getAttribute getClientRects id lastElementChild localName matches shadowRoot",
  ),
  ...safe.members(globalThis.Document?.prototype, "body documentElement getSelection"),
  ...safe.members(globalThis.ShadowRoot?.prototype, "host"),
  ...safe.members(globalThis.HTMLElement?.prototype, "isContentEditable"),
  escape: globalThis.CSS?.escape,
  isElement: (node) => dom.nodeType(node) === 1,
  children: (node) => arrayOf(dom.childNodes(node)),
  /** The elements under the document or an element that match a selector. */
  all: (root, selector) => arrayOf((root === document ? inDocument : inElement).querySelectorAll(root, selector)),
};
