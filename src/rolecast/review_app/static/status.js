// The progress counts, the trainer's status line and the empty state.

import { createElement, formatNumber, getElement, pluralize, setOptionalText } from "./dom.js";

const DECIDED_STATUSES = ["accepted", "corrected", "created", "rejected", "empty"];
const STATUS_LABELS = { pending: "to do", empty: "without a target", draft: "in draft" };
const OLD_TABLE_WARNING = "Any earlier events table lacks your latest decisions.";

let saveStatus = "none"; // as last reported by the server, or "interrupted"

export function renderProgress({ statusCounts }) {
  const decidedCount = DECIDED_STATUSES.reduce((sum, status) => sum + statusCounts[status], 0);
  const statuses = [...DECIDED_STATUSES, "skipped", "draft"].filter(
    (status) => statusCounts[status],
  );
  getElement("#status-counts").replaceChildren(
    ...[...statuses, "pending"].map((status) => {
      const count = createElement("b", {}, formatNumber(statusCounts[status]));
      return createElement("span", {}, count, ` ${STATUS_LABELS[status] ?? status}`);
    }),
  );
  const max = decidedCount + statusCounts.skipped + statusCounts.pending;
  Object.assign(getElement("#progress"), { max, value: decidedCount });
  getElement("#export").disabled = getElement("#show-decisions").disabled = !decidedCount;
}

export function renderServerState({ inputName, loadedCount, loadError, trainer }) {
  document.title = `${inputName} · rolecast review`;
  getElement("#input-name").textContent = inputName;
  const loading = loadedCount !== null && `Reading: ${pluralize(loadedCount, "sentence")} so far.`;
  setOptionalText("#load-status", loadError || loading);
  getElement("#load-status").className = loadError ? "note" : "";
  setOptionalText("#trainer-status", trainer && describeTrainer(trainer));
  setOptionalText("#estimate", trainer && describeEstimate(trainer.estimate));
  const save = trainer?.save ?? { status: "none" };
  // A restarted server knows nothing of the save that was running.
  const isInterrupted = save.status === "none" && ["saving", "interrupted"].includes(saveStatus);
  renderSaveStatus(isInterrupted ? { status: "interrupted" } : save);
  const disabled = Boolean(trainer?.missingSeedCount) || save.status === "saving";
  Object.assign(getElement("#save-model"), { hidden: !trainer, disabled });
}

export function renderServerUnreachable() {
  setOptionalText("#trainer-status", "The server does not respond. Start rolecast review again.");
  if (saveStatus === "saving") renderSaveStatus({ status: "interrupted" });
}

function renderSaveStatus({ status, paths = [], error, isOutdated }) {
  saveStatus = status;
  const names = paths.map((path) => path.split(/[\\/]/).at(-1)).join(" and ");
  const messages = {
    saving: "Saving the model, and labeling the corpus for the events table…",
    saved: isOutdated
      ? `Out of date: ${names}. Save again to include your latest decisions.`
      : `Saved ${names}.`,
    failed: `The save failed. ${error} ${names ? `Only ${names} was written.` : OLD_TABLE_WARNING}`,
    interrupted: `The server stopped before it confirmed the save. ${OLD_TABLE_WARNING}`,
  };
  setOptionalText("#save-status", messages[status]);
  const isProblem = status === "failed" || status === "interrupted";
  Object.assign(getElement("#save-status"), {
    className: isProblem ? "note" : "",
    title: paths.join("\n"),
  });
}

function describeTrainer(trainer) {
  const { activity, missingSeedCount, exampleCount, rankedCount, suggestedCount, error } = trainer;
  if (error) return `The labeler failed, and your work is safe. ${error}`;
  if (missingSeedCount) {
    return `Mark ${pluralize(missingSeedCount, "more seed")} with roles to start a labeler.`;
  }
  const messages = [
    exampleCount && `The labeler was trained on ${pluralize(exampleCount, "sentence")}.`,
    exampleCount &&
      `It has suggestions for ${formatNumber(suggestedCount)} of the ${formatNumber(rankedCount)} that it put first.`,
    activity === "training" && "Training…",
  ];
  return messages.filter(Boolean).join(" ");
}

function describeEstimate(estimate) {
  const { missingSentenceCount, error, isRunning, f1, margin, sentenceCount } = estimate;
  if (missingSentenceCount) {
    return `An estimate needs ${pluralize(missingSentenceCount, "more sentence")} with roles.`;
  }
  if (error) return `The estimate failed. ${error}`;
  if (!sentenceCount) return "Estimating role F1…";
  const score = `${Math.round(f1)} ± ${Math.round(margin)}`;
  const caveat = estimate.marksAllTargets ? "" : ", ignoring unmarked words";
  const source = `from ${pluralize(sentenceCount, "sentence")}${caveat}`;
  return `Estimated role F1: ${score}, ${source}.${isRunning ? " Updating…" : ""}`;
}

/** Explain why no sentence matches. `isFiltered` is whether a filter besides `status` is set. */
export function renderEmptyState({ statusCounts, hasMatchInAnyStatus }, status, isFiltered) {
  const remaining = [
    statusCounts.pending && `${formatNumber(statusCounts.pending)} to do`,
    statusCounts.skipped && `${formatNumber(statusCounts.skipped)} skipped`,
    statusCounts.draft && pluralize(statusCounts.draft, "draft"),
  ].filter(Boolean);
  let title = isFiltered ? "Nothing left under these filters" : "Nothing left in this list";
  if (!remaining.length) title = "Everything is decided";
  if (isFiltered && !hasMatchInAnyStatus) title = "Nothing matches";
  getElement("#empty-title").textContent = title;
  getElement("#empty-hint").textContent = remaining.length
    ? `Still open: ${remaining.join(", ")}.`
    : "Every decision is saved, and there are no drafts. Export writes them as seeds.";
  for (const openStatus of ["pending", "skipped", "draft"]) {
    const isCurrentList = openStatus === status && !isFiltered;
    getElement(`#show-${openStatus}`).hidden = !statusCounts[openStatus] || isCurrentList;
  }
  getElement("#clear-filters").hidden = !isFiltered || statusCounts.pending > 0;
}
