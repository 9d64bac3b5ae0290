// Selection of tokens with the pointer or the keyboard.

const DRAG_THRESHOLD_PIXELS = 4; // a click on a handle must not move it
const VERTICAL_DISTANCE_WEIGHT = 1000; // selects the nearest line first, then a token on it

const getCoveringSpan = (a, b) => [Math.min(a.start, b.start), Math.max(a.end, b.end)];

export class TokenSelector {
  #tokens = [];
  #cursor = null; // the token indices {anchor, head} of a keyboard selection

  /** `onSelect(span, element)` receives a new span, and `onResize(highlight, span)` a moved one. */
  constructor(container, onSelect, onResize) {
    Object.assign(this, { container, onSelect, onResize });
    container.addEventListener("pointerdown", (event) => this.#startDrag(event));
  }

  resetSelection(tokens = this.#tokens) {
    this.#tokens = tokens;
    this.#cursor = null;
    this.#showSelection([0, 0]);
  }

  startCursor() {
    if (!this.#tokens.length) return;
    this.#cursor = { anchor: 0, head: 0 };
    this.#showSelection(this.#getCursorSpan());
  }

  /** Return whether the cursor is active and consumed the key. */
  handleKey({ key, shiftKey }) {
    const cursor = this.#cursor;
    if (!cursor) return false;
    const rightStep = this.container.matches(":dir(rtl)") ? -1 : 1;
    const step = { ArrowRight: rightStep, ArrowLeft: -rightStep }[key];
    if (step) {
      cursor.head = Math.min(Math.max(cursor.head + step, 0), this.#tokens.length - 1);
      if (!shiftKey) cursor.anchor = cursor.head;
      this.#showSelection(this.#getCursorSpan());
    } else if (key === "Enter") {
      this.onSelect(this.#getCursorSpan(), this.#tokens[cursor.head].element);
    } else if (key === "Escape") {
      this.resetSelection();
    } else {
      return false;
    }
    return true;
  }

  #getCursorSpan() {
    return getCoveringSpan(this.#tokens[this.#cursor.anchor], this.#tokens[this.#cursor.head]);
  }

  #showSelection([start, end]) {
    for (const token of this.#tokens) {
      token.element.classList.toggle("selected", start <= token.start && token.end <= end);
    }
  }

  #findNearestToken({ clientX, clientY }) {
    let nearest = { distance: Infinity };
    for (const token of this.#tokens) {
      for (const box of token.element.getClientRects()) {
        const horizontal = Math.max(box.left - clientX, clientX - box.right, 0);
        const vertical = Math.max(box.top - clientY, clientY - box.bottom, 0);
        const distance = horizontal + VERTICAL_DISTANCE_WEIGHT * vertical;
        if (distance < nearest.distance) nearest = { distance, token };
      }
    }
    return nearest.token;
  }

  #startDrag(downEvent) {
    const tokens = this.#tokens;
    if (downEvent.button !== 0 || !tokens.length) return;
    const { highlight, side } = downEvent.target;
    let anchor = this.#findNearestToken(downEvent);
    if (side === "start") anchor = tokens.findLast(({ end }) => end <= highlight.end) ?? anchor;
    if (side === "end") anchor = tokens.find(({ start }) => start >= highlight.start) ?? anchor;

    const drag = new AbortController();
    const addListener = (type, handler) => addEventListener(type, handler, { signal: drag.signal });
    // Only the selection follows the pointer, because rendering would shift the tokens under it.
    addListener("pointermove", (event) => {
      this.#showSelection(getCoveringSpan(anchor, this.#findNearestToken(event)));
    });
    addListener("pointercancel", () => {
      drag.abort();
      this.resetSelection();
    });
    addListener("pointerup", (event) => {
      drag.abort();
      if (tokens !== this.#tokens) return; // the sentence was rendered again during the drag
      const head = this.#findNearestToken(event);
      const span = getCoveringSpan(anchor, head);
      const [dx, dy] = [event.clientX - downEvent.clientX, event.clientY - downEvent.clientY];
      const isDrag = Math.hypot(dx, dy) >= DRAG_THRESHOLD_PIXELS;
      this.#showSelection(span);
      if (isDrag && highlight) this.onResize(highlight, span);
      else if (isDrag || downEvent.target.matches(".token")) this.onSelect(span, head.element);
      else this.resetSelection();
    });
  }
}
