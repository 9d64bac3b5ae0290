// The list of decided sentences, from which any of them can be reopened.

import { sendRequest, showError } from "./api.js";
import { capitalize, createElement, getElement } from "./dom.js";
import { createPalette, renderSentence } from "./sentence.js";

const PAGE_SIZE = 50;
const EMPTY_FORM = { frame: "", factuality: "", target: [], roles: [] };

export class DecisionList {
  #dialog = getElement("#decisions");
  #searchInput = getElement("#decisions input");
  #list = getElement("#decisions ul");
  #getColor = createPalette();
  #limit = PAGE_SIZE;
  #scrollTop = 0; // kept between openings, so that a scan continues where it stopped
  #latestRequestId = 0;

  /** `onSelect(key, targetId)` receives the row to reopen. */
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.#searchInput.oninput = () => {
      this.#limit = PAGE_SIZE;
      this.#list.scrollTop = 0;
      this.#loadRows().catch(showError);
    };
    getElement("#more-decisions").onclick = () => {
      this.#limit += PAGE_SIZE;
      this.#loadRows().catch(showError);
    };
    this.#list.onscroll = () => {
      if (this.#dialog.open) this.#scrollTop = this.#list.scrollTop;
    };
    this.#dialog.onkeydown = (event) => this.#moveFocus(event);
  }

  async open() {
    await this.#loadRows();
    this.#dialog.showModal();
    this.#list.scrollTop = this.#scrollTop;
  }

  async #loadRows() {
    const requestId = ++this.#latestRequestId;
    const query = { query: this.#searchInput.value, limit: this.#limit };
    const { rows, hasMore } = await sendRequest("GET", "decisions", query);
    if (requestId !== this.#latestRequestId) return;
    this.#list.replaceChildren(...rows.map((row) => this.#createRow(row)));
    getElement("#more-decisions").hidden = !hasMore;
  }

  #createRow({ key, targetId, text, status, form }) {
    const { factuality, ...spans } = form ?? EMPTY_FORM;
    const sentence = createElement("span", { className: "sentence" });
    // A rejection is about the target and its frame, not about the roles.
    renderSentence(
      sentence,
      text,
      status === "rejected" ? { ...spans, roles: [] } : spans,
      this.#getColor,
    );
    const label = status === "empty" ? "No target" : capitalize(status);
    const onclick = () => {
      this.#dialog.close();
      this.onSelect(key, targetId);
    };
    const button = createElement(
      "button",
      { onclick },
      createElement("span", { className: `badge ${status}` }, label),
      sentence,
      factuality && createElement("span", { className: "badge" }, factuality),
    );
    return createElement("li", {}, button);
  }

  #moveFocus(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    const stops = [this.#searchInput, ...this.#list.querySelectorAll("button")];
    stops[stops.indexOf(document.activeElement) + step]?.focus();
    event.preventDefault();
  }
}
