// The side panel, with the frame and roles of the active target. Its inputs are reused and apply
// on every keystroke, so that a blur never changes the layout under the pointer.

import { sendRequest, showError } from "./api.js";
import { createElement, getElement, reconcileChildren, setOptionalText } from "./dom.js";
import { attachAutocomplete } from "./popups.js";
import { getSpanText } from "./sentence.js";

const TEXT_FIELD_NAMES = ["frame", "lemma"];

function setValueUnlessFocused(input, value) {
  if (input !== document.activeElement) input.value = value;
}

export class FramePanel {
  #frame = { name: null, roles: [] }; // the server's description of the displayed frame
  #deferredValues = null; // the text typed into each field while the next item is loading

  /** `editForm(mutate, isTyping)` changes the form, and `onRename(role)` starts a global rename. */
  constructor(editForm, onRename) {
    Object.assign(this, { editForm, onRename });
    for (const name of TEXT_FIELD_NAMES) {
      const input = getElement(`#${name}`);
      input.oninput = () => this.#setFields({ [name]: input.value.trim() });
    }
    // Radio buttons, because a <select> would treat the shortcut A as the choice "Asserted".
    getElement("#factuality").onchange = ({ target }) =>
      this.#setFields({ factuality: target.value });
    attachAutocomplete(getElement("#frame"), (query) => this.#fetchFrameOptions(query));
    getElement("#rename-frame").onclick = () => onRename("");
    getElement("#use-similar-name").onclick = () =>
      editForm((form) => (form.frame = this.#frame.similarName));
  }

  /** The frame's known roles, followed by those that only the suggestion's seed has. */
  get roles() {
    const { form, seed } = this.target;
    const knownRoles = this.#frame.name === form.frame ? this.#frame.roles : [];
    const seedRoles = seed?.form.frame === form.frame ? seed.form.roles : [];
    const extraNames = new Set(seedRoles.map(({ name }) => name));
    for (const { name } of knownRoles) extraNames.delete(name);
    return [...knownRoles, ...[...extraNames].map((name) => ({ name, definition: "" }))];
  }

  get unusedRoles() {
    const usedNames = new Set(this.target.form.roles.map(({ name }) => name));
    return this.roles.filter(({ name }) => !usedNames.has(name));
  }

  get newRoleNote() {
    return this.#frame.inInventory ? "Not a role of this frame" : "New role";
  }

  /** Whether the user is typing into a text field for the item that is still loading. */
  get isTypingAhead() {
    return Boolean(this.#deferredValues) && TEXT_FIELD_NAMES.includes(document.activeElement.id);
  }

  /** Hold back edits of the fields, because they are meant for the next item. */
  deferEdits() {
    this.#deferredValues ??= {};
  }

  /** Apply the deferred edits, or drop them if there is no item. */
  resumeEdits(hasItem) {
    const values = this.#deferredValues;
    const input = this.isTypingAhead ? document.activeElement : null;
    this.#deferredValues = null;
    if (!hasItem) return;
    if (Object.keys(values).length) this.#setFields(values);
    if (input && !(input.id in values)) {
      input.value = this.target.form[input.id];
      input.select();
      input.dispatchEvent(new Event("focus")); // refreshes the menu for the new target
    }
  }

  /** Fetch the frame's description again on the next render, as its roles may have changed. */
  invalidateFrame() {
    this.#frame.isStale = true;
  }

  render(text, target, getColor) {
    Object.assign(this, { text, target, getColor });
    const { form } = target;
    const values = { ...form, ...this.#deferredValues };
    for (const name of TEXT_FIELD_NAMES)
      setValueUnlessFocused(getElement(`#${name}`), values[name]);
    getElement(`#factuality [value="${values.factuality}"]`).checked = true;
    getElement("#rename-frame").hidden = !form.frame;
    if (form.frame !== this.#frame.name || this.#frame.isStale) this.#fetchFrame(form.frame);
    this.#renderFrame();
  }

  #setFields(values) {
    if (this.#deferredValues) Object.assign(this.#deferredValues, values);
    else this.editForm((form) => Object.assign(form, values), true);
  }

  async #fetchFrameOptions(query) {
    const { target, lemma } = this.target.form;
    const word = getSpanText(this.text, target).replaceAll(" … ", " ");
    const frames = await sendRequest("GET", "frames", { query, word, lemma });
    return frames.map(({ name, definition, isLikely }) => ({
      name,
      note: definition,
      badge: isLikely && "likely",
    }));
  }

  async #fetchFrame(name) {
    const cached = name === this.#frame.name ? this.#frame : { name, roles: [] };
    const frame = { ...cached, isStale: false };
    this.#frame = frame;
    getElement("aside").ariaBusy = true;
    Object.assign(frame, await sendRequest("GET", "frame", { name }).catch(showError), { name });
    if (frame !== this.#frame) return; // a later request has superseded this one
    getElement("aside").ariaBusy = false;
    this.#renderFrame();
  }

  #renderFrame() {
    const { name, definition = "", inInventory, similarName } = this.#frame;
    const isMissing = inInventory === false;
    Object.assign(getElement("#definition"), { textContent: definition, title: definition });
    getElement("#frame-hint").hidden = !name || !(isMissing || similarName);
    setOptionalText("#frame-hint span", isMissing ? "Not in the inventory." : "A new frame.");
    setOptionalText("#use-similar-name", similarName && `Did you mean ${similarName}?`);
    reconcileChildren(
      getElement("#roles"),
      this.target.form.roles,
      (index) => this.#createRoleRow(index),
      (row, role) => this.#updateRoleRow(row, role),
    );
    const { unusedRoles } = this;
    getElement("#unused-roles").hidden = !unusedRoles.length;
    getElement("#unused-roles dl").replaceChildren(...unusedRoles.flatMap(createRoleDescription));
  }

  #createRoleRow(index) {
    const row = getElement("#role-row").content.firstElementChild.cloneNode(true);
    const input = row.querySelector("input");
    attachAutocomplete(input, (query) =>
      this.roles
        .filter(({ name }) => name.toLowerCase().includes(query.toLowerCase()))
        .map(({ name, definition }) => ({ name, note: definition })),
    );
    const getName = () => this.target.form.roles[index]?.name ?? "";
    let nameOnFocus; // applies while the input is empty
    input.onfocus = () => {
      input.select();
      nameOnFocus = getName();
    };
    input.oninput = () =>
      this.editForm(({ roles }) => (roles[index].name = input.value.trim() || nameOnFocus), true);
    input.onblur = () => (input.value = getName());
    row.querySelector(".rename").onclick = () => this.onRename(getName());
    row.querySelector(".remove").onclick = () =>
      this.editForm(({ roles }) => roles.splice(index, 1));
    return row;
  }

  #updateRoleRow(row, { name, spans, origin }) {
    const getChild = (selector) => row.querySelector(selector);
    const setLabel = (selector, title) =>
      Object.assign(getChild(selector), { title, ariaLabel: title });
    const { definition = "", inInventory } =
      this.#frame.roles.find((role) => role.name === name) ?? {};
    getChild(".swatch").className = `swatch ${this.getColor(name)}`;
    setValueUnlessFocused(getChild("input"), name);
    getChild("input").ariaLabel = `Name of ${name}`;
    const isAbsentFromSeed = this.target.seed?.form.roles.every((role) => role.name !== name);
    getChild(".added-role").hidden = origin !== "added" || !isAbsentFromSeed;
    getChild(".unknown-role").hidden = !this.#frame.inInventory || Boolean(inInventory);
    setLabel(".rename", `Rename ${name} everywhere`);
    setLabel(".remove", `Remove ${name}`);
    getChild(".words").textContent = getSpanText(this.text, spans) || "Not expressed";
    Object.assign(getChild(".definition"), { textContent: definition, title: definition });
  }
}

const createRoleDescription = ({ name, isCore, definition }) => [
  createElement("dt", {}, name, isCore && createElement("span", { className: "badge" }, "core")),
  createElement("dd", { className: "muted definition", title: definition }, definition),
];
