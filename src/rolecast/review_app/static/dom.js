// DOM and formatting helpers. User data enters the page only as text nodes, never as HTML.

const IME_KEY_CODE = 229;

export const getElement = (selector) => document.querySelector(selector);

/** Create an element. Falsy children are omitted. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/** Set an element's text, or hide the element if `text` is falsy. */
export function setOptionalText(selector, text) {
  Object.assign(getElement(selector), { textContent: text || "", hidden: !text });
}

export function setDatalistOptions(selector, values) {
  const options = document.createDocumentFragment();
  for (const value of values) options.append(createElement("option", { value }));
  getElement(selector).replaceChildren(options);
}

/** Render `items` into the existing children of `parent`, which preserves focus and clicks. */
export function reconcileChildren(parent, items, createChild, updateChild) {
  while (parent.children.length > items.length) parent.lastChild.remove();
  while (parent.children.length < items.length) parent.append(createChild(parent.children.length));
  items.forEach((item, index) => updateChild(parent.children[index], item));
}

export const isComposing = (event) => event.isComposing || event.keyCode === IME_KEY_CODE;

export const formatNumber = (number) => number.toLocaleString("en");

export const pluralize = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalize = (word) => word[0].toUpperCase() + word.slice(1);
