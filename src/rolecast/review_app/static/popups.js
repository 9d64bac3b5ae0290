// Autocomplete menus, the role picker and dialogs.

import { sendRequest, showError } from "./api.js";
import { createElement, getElement, isComposing, pluralize } from "./dom.js";

const VIEWPORT_MARGIN_PIXELS = 10;
const ANCHOR_GAP_PIXELS = 4;

/** A list of options, each {name, note, color, badge}, that is controlled from a text input. */
class Listbox {
  #options = [];
  #activeIndex = -1;

  /** `onSelect(option, event)` receives the selected option. */
  constructor(element, onSelect) {
    Object.assign(this, { element, onSelect });
    element.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  }

  showOptions(input, options, activeIndex) {
    this.input = input;
    this.#options = options;
    this.element.replaceChildren(...options.map((option, index) => this.#createRow(option, index)));
    this.element.scrollTop = 0;
    this.#activateOption(activeIndex);
  }

  handleKey(event) {
    const [count, index] = [this.#options.length, this.#activeIndex];
    if (isComposing(event) || !count) return;
    if (event.key === "ArrowDown") this.#activateOption((index + 1) % count);
    else if (event.key === "ArrowUp") this.#activateOption((index > 0 ? index : count) - 1);
    else if (event.key === "Enter" && index >= 0) this.onSelect(this.#options[index], event);
    else return;
    event.preventDefault();
  }

  #createRow(option, index) {
    const onclick = (event) => this.onSelect(option, event);
    return createElement(
      "li",
      { id: `${this.element.id}-${index}`, role: "option", onclick },
      option.color !== undefined && createElement("span", { className: `swatch ${option.color}` }),
      createElement("b", {}, option.name),
      option.badge && createElement("span", { className: "badge" }, option.badge),
      createElement("bdi", { className: "muted", title: option.note }, option.note),
    );
  }

  #activateOption(activeIndex) {
    this.#activeIndex = activeIndex;
    const rows = [...this.element.children];
    rows.forEach((row, index) => (row.ariaSelected = index === activeIndex));
    this.input.setAttribute("aria-activedescendant", rows[activeIndex]?.id ?? "");
    rows[activeIndex]?.scrollIntoView({ block: "nearest" });
  }
}

const clampToViewport = (position, maxPosition) =>
  Math.max(VIEWPORT_MARGIN_PIXELS, Math.min(position, maxPosition - VIEWPORT_MARGIN_PIXELS));

/** Position a fixed `popup` below `anchor`, or above it if it fits only there. */
function positionPopup(popup, anchor) {
  const box = anchor.getBoundingClientRect();
  const height = popup.offsetHeight;
  const requiredHeight = height + VIEWPORT_MARGIN_PIXELS;
  const isBelow = box.bottom + requiredHeight < innerHeight || box.top < requiredHeight;
  const top = isBelow ? box.bottom + ANCHOR_GAP_PIXELS : box.top - ANCHOR_GAP_PIXELS - height;
  popup.style.left = `${clampToViewport(box.left, innerWidth - popup.offsetWidth)}px`;
  popup.style.top = `${clampToViewport(top, innerHeight - height)}px`;
}

const menu = new Listbox(getElement("#menu"), ({ name }) => {
  const { input } = menu;
  input.value = name;
  input.dispatchEvent(new Event("input"));
  input.blur();
});

/** Show a menu while `input` has the focus. `getOptions(query)` can be asynchronous. */
export function attachAutocomplete(input, getOptions) {
  let latestRequestId = 0;
  async function openMenu(query) {
    const requestId = ++latestRequestId;
    const options = await getOptions(query);
    if (requestId !== latestRequestId) return;
    menu.element.hidden = !options.length;
    input.ariaExpanded = options.length > 0;
    menu.showOptions(input, options, -1); // with no active option, Enter keeps the typed text
    positionPopup(menu.element, input);
  }
  function closeMenu() {
    latestRequestId++;
    menu.element.hidden = true;
    input.ariaExpanded = false;
  }
  input.role = "combobox";
  input.setAttribute("aria-controls", "menu");
  input.addEventListener("focus", () => openMenu("").catch(showError));
  input.addEventListener("input", () => openMenu(input.value.trim()).catch(showError));
  input.addEventListener("blur", closeMenu);
  input.addEventListener("keydown", (event) => menu.element.hidden || menu.handleKey(event));
}

/**
 * Ask which role the selected `words` fill. `onSelect(option, isAdditionalSpan)` receives one of
 * `options`, or a new option with the typed name, which is displayed with `newRoleNote`.
 */
export function openRolePicker(words, anchor, options, newRoleNote, onSelect) {
  const dialog = getElement("#picker");
  const input = getElement("#picker input");
  const listbox = new Listbox(getElement("#picker-options"), (option, event) => {
    dialog.close();
    onSelect(option, event.shiftKey);
  });

  function filterOptions() {
    const query = input.value.trim();
    const isExactMatch = ({ name }) => name.toLowerCase() === query.toLowerCase();
    const matches = options
      .filter(({ name }) => name.toLowerCase().includes(query.toLowerCase()))
      .sort((a, b) => isExactMatch(b) - isExactMatch(a));
    if (query && !matches.some(({ name, roleIndex }) => name === query && roleIndex !== null)) {
      matches.push({ name: query, note: newRoleNote, color: "" });
    }
    listbox.showOptions(input, matches, 0);
  }

  input.value = "";
  input.oninput = filterOptions;
  input.onkeydown = (event) => listbox.handleKey(event);
  dialog.onpointerdown = ({ target }) => {
    if (target === dialog) dialog.close(); // the backdrop
  };
  getElement("#picker-words").textContent = words;
  dialog.showModal();
  filterOptions();
  positionPopup(dialog, anchor);
}

/** Open a modal dialog, and resolve to the value of the button that closes it. */
function showDialog(selector) {
  const dialog = getElement(selector);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Resolve to the new name of a frame or one of its roles, or to null if the user cancels. */
export async function promptNewName(frame, role) {
  const input = getElement("#rename input");
  getElement("#rename-title").textContent = `Rename ${role ? `${role} of ${frame}` : frame}`;
  input.value = role || frame;
  const result = showDialog("#rename");
  input.select();
  return (await result) ? input.value : null;
}

/** If there are drafts, warn that `subject` omits them. Resolve to "continue", "show" or "". */
export async function confirmOmittedDrafts(subject) {
  const drafts = await sendRequest("GET", "drafts");
  if (!drafts.length) return "continue";
  const rows = drafts.map((draft) => createElement("li", {}, draft));
  getElement("#drafts-title").textContent = `${subject} omits ${pluralize(drafts.length, "draft")}`;
  getElement("#drafts-dialog ul").replaceChildren(...rows);
  return showDialog("#drafts-dialog");
}

/** Show the SVG at `url`, scaled to fit the viewport. In an <img> it cannot run scripts. */
export function openAlignment(url) {
  const dialog = getElement("#alignment");
  const image = createElement("img", {
    src: url,
    alt: "The words of the seed, linked to the words that they align with",
    onerror: () => image.replaceWith("This alignment cannot be drawn."),
    onclick: () => image.classList.toggle("actual-size"),
  });
  getElement("#alignment figure").replaceChildren(image);
  dialog.onkeydown = (event) => {
    if (event.code !== "KeyD" || event.repeat) return;
    event.preventDefault();
    dialog.close();
  };
  dialog.showModal();
}
