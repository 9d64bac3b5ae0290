// Keyboard shortcuts, with guards against typed words and double clicks.

import { isComposing } from "./dom.js";

// For this long after a letter that was not a shortcut, further letters count as a typed word.
const TYPING_TIMEOUT_MS = 700;
const FIELD_SELECTOR = "select, input:not([type=checkbox])";
const REPEATABLE_SELECTOR = "#previous, #next, #undo, #redo, dialog *";

/** `shortcuts` maps lower-case keys to actions. `interceptKey(event)` can consume a key first. */
export function registerShortcuts(shortcuts, interceptKey) {
  let lastTypedTime = -Infinity;
  addEventListener("keydown", (event) => {
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || isComposing(event)) return;
    const isLetter = /^\p{L}$/u.test(event.key);
    if (event.key === "Enter" || event.key === "Escape") lastTypedTime = -Infinity;
    if (event.defaultPrevented || target.closest("dialog")) return;
    if (target.matches(FIELD_SELECTOR) || target.closest("aside")) {
      // If the field loses the focus in the middle of a word, the rest must not be shortcuts.
      if (isLetter) lastTypedTime = event.timeStamp;
      const isSubmit = event.key === "Enter" && target.matches("input");
      if (isSubmit || event.key === "Escape") target.blur();
      return;
    }
    if (interceptKey(event)) return event.preventDefault();
    // On a non-Latin layout, such as Arabic or Cyrillic, the physical key selects the shortcut.
    const key = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "");
    const action = shortcuts[key.toLowerCase()];
    const isTyping = event.timeStamp - lastTypedTime < TYPING_TIMEOUT_MS;
    if (isLetter && (!action || event.shiftKey || isTyping)) {
      lastTypedTime = event.timeStamp;
    } else if (action) {
      event.preventDefault();
      if (!event.repeat || key.startsWith("Arrow")) action();
    }
  });
  addEventListener("pointerdown", () => (lastTypedTime = -Infinity));
  addEventListener("click", suppressRepeatedClick, { capture: true });
}

function suppressRepeatedClick(event) {
  const control = event.target.closest("button, summary, [type=checkbox], [type=radio]");
  const clickCount = event.detail; // 0 for a keyboard or synthetic click
  if (!control || !clickCount) return;
  control.blur(); // otherwise the space bar would activate it again
  if (clickCount > 1 && control.matches(`button:not(${REPEATABLE_SELECTOR})`)) {
    event.stopPropagation();
  }
}
