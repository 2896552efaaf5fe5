// Lit. The mistake: an element listens to the document, and does not stop when it is removed.
import { html, LitElement } from "lit";
import { leaking, onStep, series, stage } from "./page.js";

class ScoreList extends LitElement {
  static properties = { scores: { attribute: false } };
  refresh = () => this.requestUpdate();

  connectedCallback() {
    super.connectedCallback();
    document.addEventListener("visibilitychange", this.refresh); // leaks
  }

  disconnectedCallback() {
    super.disconnectedCallback();
    if (!leaking) document.removeEventListener("visibilitychange", this.refresh);
  }

  render() {
    return html`<ol>${Array.from(this.scores.subarray(0, 10), (score) => html`<li>${score}</li>`)}</ol>`;
  }
}
customElements.define("score-list", ScoreList);

onStep(async (step) => {
  const list = Object.assign(new ScoreList(), { scores: series(Float32Array, 16_384, step) });
  stage.replaceChildren(list);
  await list.updateComplete;
  return list.shadowRoot.textContent;
});
