// The annotation editor: the sentence, its target tabs, its conflicts and its seed.

import {
  capitalize,
  createElement,
  getElement,
  reconcileChildren,
  setOptionalText,
} from "./dom.js";
import { hasConflict, hasDraft, hasWords } from "./item.js";
import { FramePanel } from "./panel.js";
import { openAlignment, openRolePicker } from "./popups.js";
import { TokenSelector } from "./selection.js";
import {
  countOverlap,
  createFormDetails,
  createPalette,
  getSpanText,
  mergeSpans,
  renderSentence,
} from "./sentence.js";

const STATUS_ICONS = { accepted: "✓", corrected: "✓", created: "✓", rejected: "✗", skipped: "…" };

export class Editor {
  #palettes = new Map(); // by frame, so that a role keeps its color across sentences

  /**
   * `onEdit(isTyping)` must save the item, `onRender()` runs after each render, and
   * `onRename(role)` starts a global rename.
   */
  constructor(onEdit, onRender, onRename) {
    Object.assign(this, { onEdit, onRender });
    this.panel = new FramePanel((mutate, isTyping) => this.#editForm(mutate, isTyping), onRename);
    this.selector = new TokenSelector(
      getElement("#sentence"),
      (span, element) => this.#annotateSpan(span, element),
      (highlight, span) => this.#resizeSpan(highlight, span),
    );
    getElement("#whole-words").onchange = () => this.render();
    getElement("#picker").onclose = () => this.selector.resetSelection();
    getElement("#use-suggestion").onclick = () =>
      this.#useForm(this.item.activeTarget.suggestedForm);
  }

  /** Display `item`, which can be null. */
  setItem(item) {
    this.item = item;
    this.panel.invalidateFrame();
    getElement("#picker").close();
    if (item) this.activateTarget(item.activeTarget);
  }

  /** Display `target`, or a new one by default. */
  activateTarget(target) {
    const focused = document.activeElement;
    if (focused.matches("aside input") && !this.panel.isTypingAhead) focused.blur();
    this.item.activateTarget(target);
    const { frame } = this.item.activeTarget.form;
    this.getColor = this.#palettes.get(frame) ?? createPalette();
    if (frame) this.#palettes.set(frame, this.getColor);
    this.render();
    for (const pane of document.querySelectorAll("html, .column, aside")) pane.scrollTop = 0;
  }

  cycleTarget(step) {
    const { targets, activeTarget } = this.item;
    this.activateTarget(targets.at((targets.indexOf(activeTarget) + step) % targets.length));
  }

  showAlignment() {
    const { seed, targetId } = this.item?.activeTarget ?? {};
    if (seed?.hasAlignment) openAlignment(`/api/alignments/${this.item.key}/${targetId}`);
  }

  render() {
    const { text, targets, activeTarget, matchSpans } = this.item;
    const otherSpans = targets
      .filter((target) => target !== activeTarget && target.status !== "rejected")
      .flatMap(({ form }) => form.target);
    const tokens = renderSentence(getElement("#sentence"), text, activeTarget.form, this.getColor, {
      wholeWords: getElement("#whole-words").checked,
      spansByClass: { match: matchSpans, "other-target": otherSpans },
    });
    this.selector.resetSelection(tokens);
    getElement("#hint").textContent = hasWords(activeTarget)
      ? "Drag a handle to move a span's end, or drag over words to mark them."
      : "Click the word that evokes a frame, or drag over several.";
    this.panel.render(text, activeTarget, this.getColor);
    this.#renderConflict();
    this.renderStatus();
    this.#renderSeed();
  }

  /** Render the parts that can change when a draft is saved. */
  renderStatus() {
    const { item } = this;
    const target = item.activeTarget;
    const status = item.targets.some(hasWords) ? target.status : item.status;
    getElement("#item-title").textContent = target.suggestedForm ? "Suggestion" : "Sentence";
    getElement("#sentence-id").textContent = item.id;
    setOptionalText("#status", { pending: "", empty: "No target" }[status] ?? capitalize(status));
    getElement("#status").className = `badge ${status}`;
    getElement("#draft-badge").hidden = !hasDraft(target);
    getElement("#reopen").hidden = !item.isComplete;
    setOptionalText(
      "#reopened-note",
      item.newFrames.length &&
        `You chose “No target” here before you used ${item.newFrames.join(", ")}. Check it again.`,
    );
    getElement("#override-note").hidden =
      !target.isSuggestionOverridden || target.status === "rejected" || hasDraft(target);
    getElement("#confidence").hidden = target.confidencePercent === null;
    getElement("#confidence meter").value = target.confidencePercent ?? 0;
    getElement("#confidence b").textContent = `${target.confidencePercent}%`;
    this.#renderTabs();
    this.onRender();
  }

  #renderTabs() {
    const { text, targets, activeTarget } = this.item;
    const createTab = (index) =>
      createElement("button", { onclick: () => this.activateTarget(this.item.targets[index]) });
    reconcileChildren(getElement("#tabs"), targets, createTab, (tab, target) => {
      tab.textContent = getSpanText(text, target.form.target) || "No target yet";
      tab.ariaPressed = target === activeTarget;
      tab.className = `tab ${hasDraft(target) ? "warning" : target.status}`;
      tab.title = hasDraft(target) ? "Draft" : capitalize(target.status);
      tab.dataset.icon = hasDraft(target) ? "✎" : (STATUS_ICONS[target.status] ?? "");
    });
  }

  #renderConflict() {
    const target = this.item.activeTarget;
    getElement("#conflict").hidden = !hasConflict(target);
    if (!hasConflict(target)) return;
    const rows = [
      this.#createVersionRow("This draft", target.form),
      ...target.otherDrafts.map(({ form }) => this.#createVersionRow("Another draft", form)),
    ];
    if (target.currentForm) {
      const title = target.version ? `Saved, as ${target.status}` : "As suggested";
      rows.push(this.#createVersionRow(title, target.currentForm));
    }
    getElement("#versions").replaceChildren(...rows);
  }

  #createVersionRow(title, form) {
    const sentence = createElement("p", { className: "sentence" });
    renderSentence(sentence, this.item.text, form, this.getColor);
    const heading = createElement(
      "div",
      { className: "heading" },
      createElement("h2", {}, title),
      createElement("button", { onclick: () => this.#useForm(form) }, "Keep this one"),
    );
    return createElement("li", {}, heading, sentence, createFormDetails(form));
  }

  #renderSeed() {
    const { seed } = this.item.activeTarget;
    getElement("#seed").hidden = !seed;
    if (!seed) return;
    getElement("#show-alignment").hidden = !seed.hasAlignment;
    renderSentence(getElement("#seed-sentence"), seed.text, seed.form, this.getColor);
    const score = typeof seed.score === "number" && `similarity ${seed.score.toFixed(2)}`;
    getElement("#seed-details").textContent = [seed.id, score].filter(Boolean).join(" · ");
  }

  #useForm(form) {
    this.item.replaceDrafts(form);
    this.render();
    this.onEdit();
  }

  #editForm(mutate, isTyping = false) {
    this.item.editForm(mutate);
    this.render();
    this.onEdit(isTyping);
  }

  #resizeSpan({ roleIndex, spanIndex }, span) {
    this.#editForm((form) => {
      const spans = roleIndex === null ? form.target : form.roles[roleIndex].spans;
      setSpans(form, roleIndex, spans.with(spanIndex, span));
    });
  }

  /** Make `span` the target if there is none yet, and otherwise ask which role it fills. */
  #annotateSpan(span, anchor) {
    const { text, targets, activeTarget } = this.item;
    if (!hasWords(activeTarget)) {
      const existing = targets.find(({ form }) => `${form.target}` === `${span}`);
      if (existing) return this.activateTarget(existing);
      this.#editForm((form) => setSpans(form, null, [span]));
      if (!activeTarget.form.frame) getElement("#frame").focus();
      return;
    }
    const applyOption = ({ name, roleIndex, spans }, isAdditionalSpan) =>
      this.#editForm((form) => {
        if (roleIndex === undefined) form.roles.push({ name, spans: [span] });
        else setSpans(form, roleIndex, isAdditionalSpan ? [...spans, span] : [span]);
      });
    const options = this.#buildRoleOptions();
    options.sort((a, b) => countOverlap(b.spans, span) - countOverlap(a.spans, span));
    openRolePicker(getSpanText(text, [span]), anchor, options, this.panel.newRoleNote, applyOption);
  }

  /** `roleIndex` is null for the target, and undefined for an option that adds a role. */
  #buildRoleOptions() {
    const { target, roles } = this.item.activeTarget.form;
    const buildAddOption = (name, note) => ({ name, note, spans: [], color: "" });
    const buildMoveOption = (name, roleIndex, spans, color) => {
      return { name, roleIndex, spans, color, note: getSpanText(this.item.text, spans) };
    };
    const usedNames = [...new Set(roles.map(({ name }) => name))];
    return [
      ...this.panel.unusedRoles.map(({ name, definition }) => buildAddOption(name, definition)),
      ...roles.map(({ name, spans }, index) =>
        buildMoveOption(name, index, spans, this.getColor(name)),
      ),
      buildMoveOption("Target", null, target, "target"),
      ...usedNames.map((name) => buildAddOption(name, "One more filler")),
    ];
  }
}

/** Set the spans of a role, or of the target if `roleIndex` is null. */
function setSpans(form, roleIndex, spans) {
  const merged = mergeSpans(spans);
  if (roleIndex !== null) {
    Object.assign(form.roles[roleIndex], { spans: merged, origin: null });
    return;
  }
  if (`${merged}` !== `${form.target}`) form.lemma = ""; // it belonged to the old words
  form.target = merged;
}
