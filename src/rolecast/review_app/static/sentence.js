// Span arithmetic and sentence rendering. Offsets count code points, not UTF-16 code units.

import { capitalize, createElement } from "./dom.js";

const COLOR_COUNT = 8;
const LONG_TEXT_LENGTH = 220; // longer sentences get a smaller font, so the seed stays visible
const RTL_PATTERN =
  /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

export const getSpanText = (text, spans) =>
  spans.map(([start, end]) => [...text].slice(start, end).join("")).join(" … ");

/** Count the characters of `spans` that lie inside one span. */
export function countOverlap(spans, [start, end]) {
  const lengths = spans.map(([from, to]) => Math.min(end, to) - Math.max(start, from));
  return lengths.reduce((sum, length) => sum + Math.max(0, length), 0);
}

/** Sort spans, and join those that overlap or touch. */
export function mergeSpans(spans) {
  const merged = [];
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

/** Return a function that assigns a stable CSS color class to each role name. */
export function createPalette() {
  const classes = new Map();
  return (name) => {
    if (!classes.has(name)) classes.set(name, `color-${classes.size % COLOR_COUNT}`);
    return classes.get(name);
  };
}

/** Split `text` into words or graphemes, and also at the offsets in `extraBoundaries`. */
function tokenizeText(text, wholeWords, extraBoundaries) {
  const granularity = wholeWords ? "word" : "grapheme";
  const boundaries = new Set([0, ...extraBoundaries]);
  let offset = 0;
  for (const { segment } of new Intl.Segmenter(undefined, { granularity }).segment(text)) {
    // The segmenter keeps "John's" and "l'homme" whole, but a role often ends at the apostrophe.
    for (const part of segment.split(/(['’])/)) {
      offset += [...part].length;
      boundaries.add(offset);
    }
  }
  const codePoints = [...text];
  const offsets = [...boundaries].sort((a, b) => a - b);
  return offsets.slice(1).map((end, index) => {
    const start = offsets[index];
    return { start, end, text: codePoints.slice(start, end).join("") };
  });
}

/** Return one highlight for each span, shortest first. `roleIndex` is null for the target. */
function buildHighlights({ frame, target, roles }, getColor) {
  const convertSpans = (spans, roleIndex, label, color) =>
    spans.map(([start, end], spanIndex) => ({ start, end, spanIndex, roleIndex, label, color }));
  return [
    ...convertSpans(target, null, frame || "Target", "target"),
    ...roles.flatMap(({ name, spans }, index) => convertSpans(spans, index, name, getColor(name))),
  ].sort((a, b) => a.end - a.start - (b.end - b.start));
}

/** A third of the words suffices, because Hebrew and Arabic text often contains Latin names. */
function detectDirection(text) {
  const words = text.match(/[\p{L}\p{M}]+/gu) ?? [];
  const rtlCount = words.filter((word) => RTL_PATTERN.test(word)).length;
  return rtlCount && 3 * rtlCount >= words.length ? "rtl" : "ltr";
}

const createHandle = (highlight, side) =>
  createElement("span", { className: `handle ${side} ${highlight.color}`, highlight, side });

/**
 * Render `text` with the spans of `form` into `container`, and return its visible tokens, each
 * with `start`, `end` and `element`. `spansByClass` adds CSS classes to the tokens in other spans.
 */
export function renderSentence(container, text, form, getColor, options = {}) {
  const { wholeWords = true, spansByClass = {} } = options;
  const highlights = buildHighlights(form, getColor);
  const boundaries = highlights.flatMap(({ start, end }) => [start, end]);
  const tokens = tokenizeText(text, wholeWords, boundaries);
  container.replaceChildren();
  container.dir = detectDirection(text);
  container.classList.toggle("long", text.length > LONG_TEXT_LENGTH);
  // A <bdi> keeps highlighted words next to their labels in bidirectional text.
  let parent = container;
  for (const token of tokens) {
    const covering = highlights.filter(
      ({ start, end }) => start <= token.start && token.end <= end,
    );
    if (covering.length && parent === container) {
      parent = container.appendChild(createElement("bdi", { dir: container.dir }));
    }
    for (const highlight of covering.toReversed()) {
      if (highlight.start === token.start) parent.append(createHandle(highlight, "start"));
    }
    token.element = createElement("span", { className: "token" }, token.text);
    if (covering.length) token.element.classList.add("highlighted", covering[0].color);
    for (const [className, spans] of Object.entries(spansByClass)) {
      token.element.classList.toggle(className, countOverlap(spans, [token.start, token.end]) > 0);
    }
    parent.append(token.element);
    for (const highlight of covering.filter(({ end }) => end === token.end)) {
      // CSS displays the title, so that the container's text content stays equal to `text`.
      const properties = { className: `label ${highlight.color}`, title: highlight.label };
      parent.append(createElement("span", properties), createHandle(highlight, "end"));
    }
    if (covering.every(({ end }) => end === token.end)) parent = container;
  }
  return tokens.filter((token) => token.text.trim());
}

/** Create a line with the fields of `form` that `renderSentence` does not display. */
export function createFormDetails({ lemma, factuality, roles }) {
  const details = [
    lemma && `Predicate: ${lemma}`,
    `Event: ${capitalize(factuality || "asserted")}`,
    ...roles.filter(({ spans }) => !spans.length).map(({ name }) => `${name}: not expressed`),
  ];
  return createElement("p", { className: "muted details" }, details.filter(Boolean).join(" · "));
}
