// The entry point: navigation, and the bindings of buttons, keys and filters.

import {
  canRevert,
  clearError,
  enqueueTask,
  fetchResponse,
  recordStep,
  revertStep,
  sendRequest,
  showError,
} from "./api.js";
import { DecisionList } from "./decisions.js";
import { capitalize, createElement, formatNumber, getElement, setDatalistOptions } from "./dom.js";
import { Editor } from "./editor.js";
import { hasConflict, hasDraft, hasWords, ReviewItem } from "./item.js";
import { registerShortcuts } from "./keyboard.js";
import { confirmOmittedDrafts, promptNewName } from "./popups.js";
import { getSpanText } from "./sentence.js";
import {
  renderEmptyState,
  renderProgress,
  renderServerState,
  renderServerUnreachable,
} from "./status.js";

const FILTER_DEBOUNCE_MS = 300;
const SAVE_DEBOUNCE_MS = 900;
const POLL_INTERVAL_MS = 2000;
const NARROWING_FILTERS = ["frame", "lemma", "lowest", "highest", "text"];

const filterForm = getElement("#filters");
const allTargetsCheckbox = getElement("#mark-all-targets");
const editor = new Editor(scheduleSave, renderButtons, renameLabel);
const decisionList = new DecisionList((key, targetId) =>
  runCommand(() => reopenTarget(key, targetId)),
);
const tabId = Math.random().toString(36).slice(2);
// The locations of visited targets, so that the arrow keys find them after the order has changed.
let backStack = [];
let forwardStack = [];
let item = null;
let orderVersion = 0;
let pendingCommandCount = 0;
let appliedFilters, filterTimer, saveTimer;

const getFilterValues = () => [...new FormData(filterForm)].filter(([, value]) => value);

const getTabQuery = () => ({ ...Object.fromEntries(getFilterValues()), tabId, orderVersion });

const getLocation = () => ({ key: item?.key, targetId: item?.activeTarget.targetId });

async function saveDrafts() {
  const response = await item?.saveDrafts();
  if (!response) return;
  renderProgress(response);
  editor.renderStatus();
  if (response.conflict) {
    await loadView(item.key, response.targetId);
    throw new Error(response.conflict);
  }
}

function scheduleSave(isTyping) {
  clearError();
  clearTimeout(saveTimer);
  if (isTyping) saveTimer = setTimeout(() => enqueueTask(saveDrafts), SAVE_DEBOUNCE_MS);
  else enqueueTask(saveDrafts);
}

/** Enqueue a command that can replace the item. It runs only after the edits have been saved. */
function runCommand(command) {
  pendingCommandCount++;
  editor.panel.deferEdits();
  enqueueTask(async () => {
    try {
      clearError();
      await saveDrafts();
      await command();
    } finally {
      if (!--pendingCommandCount) editor.panel.resumeEdits(Boolean(item));
      renderButtons();
    }
  });
}

/** Drop `command` while another is pending, because it would apply to an unseen sentence. */
function runCommandIfIdle(command) {
  if (!pendingCommandCount) runCommand(command);
}

/** Display the sentence `step` (-1, 0 or 1) positions from `key`, or by default the first match. */
async function loadView(key = "", targetId = "", step = 0) {
  appliedFilters = `${getFilterValues()}`;
  await renderView(await sendRequest("GET", "view", { ...getTabQuery(), key, targetId, step }));
}

function applyFilters() {
  if (`${getFilterValues()}` === appliedFilters) return;
  runCommand(() => {
    backStack = [];
    forwardStack = [];
    return loadView();
  });
}

function filterByStatus(status) {
  const order = filterForm.order.value;
  filterForm.reset();
  filterForm.order.value = order;
  filterForm.status.value = status;
  applyFilters();
}

async function stepSentence(step) {
  const [source, destination] = step < 0 ? [backStack, forwardStack] : [forwardStack, backStack];
  const start = getLocation();
  const visited = source.pop();
  await (visited
    ? loadView(visited.key, visited.targetId)
    : loadView(start.key, start.targetId, step));
  if (start.key && start.key !== item?.key) destination.push(start);
}

async function reopenTarget(key, targetId) {
  // The right arrow then returns to the sentence that the user was working on.
  if (item && !forwardStack.length) forwardStack.push(getLocation());
  await loadView(key, targetId);
}

async function submitDecision(decision, edit = item.serializeEdit(item.activeTarget)) {
  const { key, text, activeTarget } = item;
  if (hasConflict(activeTarget) && decision !== "skip") {
    throw new Error("Keep one of the versions first.");
  }
  const body = { ...edit, decision, marksAllTargets: allTargetsCheckbox.checked };
  const response = await sendRequest("PUT", `decisions/${key}`, getTabQuery(), body);
  const { actionId, targetId, status, conflict, view } = response;
  recordStep({ actionId, key, targetId, type: "commit" });
  if (view.item?.key !== key) {
    backStack.push({ key, targetId });
    forwardStack = [];
  }
  await renderView(view);
  if (conflict) throw new Error(conflict);
  const words = getSpanText(text, edit.form?.target ?? []);
  const result = decision === "remove" ? "Deleted" : capitalize(edit.form ? status : "saved");
  getElement("#last-action").textContent = actionId ? `✓ ${result}${words && ` “${words}”`}` : "";
}

async function removeDraftOrDecision() {
  if (!hasDraft(item.activeTarget)) return submitDecision("remove");
  item.replaceDrafts(null);
  await saveDrafts();
  await loadView(item.key, item.activeTarget.targetId);
}

/** `direction` is "undo" or "redo". */
async function revertAction(direction) {
  if (!canRevert(direction)) return;
  const { key, targetId } = await revertStep(direction);
  getElement("#last-action").textContent = direction === "undo" ? "✓ Undone" : "✓ Redone";
  await loadView(key, targetId);
}

/** Rename a role of the active frame everywhere, or the frame itself if `role` is empty. */
async function renameLabel(role) {
  const { key, activeTarget } = item;
  const { frame } = activeTarget.form;
  const newName = await promptNewName(frame, role);
  if (newName === null) return;
  runCommand(async () => {
    const { actionId } = await sendRequest("POST", "rename", {}, { frame, role, newName });
    recordStep({ actionId, key, targetId: activeTarget.targetId, type: "commit" });
    await loadView(key, activeTarget.targetId);
  });
}

async function renderView(view) {
  await saveDrafts(); // any edits that were made during the request
  item = view.item && new ReviewItem(view.item, view.targetId);
  orderVersion = view.orderVersion;
  const query = new URLSearchParams(getFilterValues());
  if (item) query.set("at", item.key);
  history.replaceState(null, "", `?${query}`);
  renderProgress(view);
  const { position, matchCount, maxCount } = view;
  const total = matchCount > maxCount ? `${formatNumber(maxCount)}+` : formatNumber(matchCount);
  getElement("#position").textContent = `${position ? formatNumber(position) : "–"} of ${total}`;
  getElement("#item").hidden = !item;
  getElement("#empty-state").hidden = Boolean(item);
  editor.setItem(item);
  const isFiltered = NARROWING_FILTERS.some((name) => query.has(name));
  if (!item) renderEmptyState(view, filterForm.status.value, isFiltered);
}

function renderButtons() {
  const target = item?.activeTarget;
  const isEdited = target && hasDraft(target);
  const isSuggestion = !target || (target.suggestedForm && !isEdited);
  const noTargetLabel = item?.targets.length > 1 ? "No other target" : "No target";
  getElement("#accept span").textContent = isSuggestion ? "Accept" : "Save";
  getElement("#reject span").textContent = target && !hasWords(target) ? noTargetLabel : "Reject";
  for (const id of ["accept", "reject", "skip"]) getElement(`#${id}`).disabled = !target;
  getElement("#remove").hidden = !isEdited && !target?.version;
  getElement("#remove span").textContent = isEdited ? "Discard draft" : "Delete decision";
  getElement("#undo").disabled = !canRevert("undo") && !item?.isDirty;
  getElement("#redo").disabled = !canRevert("redo");
}

/** Update the status line. Only an empty page is reloaded, so a displayed item never changes. */
async function pollServerState() {
  try {
    const state = await sendRequest("GET", "state");
    renderServerState(state);
    const mayHaveNewItems = state.orderVersion !== orderVersion || state.loadedCount !== null;
    if (!item && mayHaveNewItems) runCommandIfIdle(loadView);
  } catch {
    renderServerUnreachable();
  }
}

async function loadFilterOptions() {
  const { frames, lemmas } = await sendRequest("GET", "filter-options");
  setDatalistOptions("#suggested-frames", frames);
  setDatalistOptions("#suggested-lemmas", lemmas);
}

/** Run `command` once the user has agreed that `subject` omits any drafts. */
function runCommandWithoutDrafts(subject, command) {
  const handleChoice = (choice) => {
    if (choice === "show") filterByStatus("draft");
    if (choice === "continue") runCommand(command);
  };
  // The dialog is not awaited, so that it does not block the task queue.
  runCommand(() => void confirmOmittedDrafts(subject).then(handleChoice, showError));
}

async function saveModel() {
  await sendRequest("POST", "model");
  await pollServerState();
}

/** The file is fetched rather than linked to, so that a failure is displayed. */
async function downloadExport() {
  const response = await fetchResponse("GET", "export");
  const href = URL.createObjectURL(await response.blob());
  createElement("a", { href, download: "reviewed.jsonl" }).click();
}

const CLICK_HANDLERS = {
  accept: () => runCommandIfIdle(() => submitDecision("accept")),
  reject: () => runCommandIfIdle(() => submitDecision("reject")),
  skip: () => runCommandIfIdle(() => submitDecision("skip")),
  remove: () => runCommandIfIdle(removeDraftOrDecision),
  reopen: () => runCommandIfIdle(() => submitDecision("remove", item.serializeEdit())),
  undo: () => runCommand(() => revertAction("undo")),
  redo: () => runCommand(() => revertAction("redo")),
  previous: () => runCommandIfIdle(() => stepSentence(-1)),
  next: () => runCommandIfIdle(() => stepSentence(1)),
  "add-target": () => void (item && editor.activateTarget()),
  "show-alignment": () => editor.showAlignment(),
  "show-decisions": () => runCommand(() => decisionList.open()),
  "show-help": () => getElement("#help").showModal(),
  "show-pending": () => filterByStatus("pending"),
  "show-skipped": () => filterByStatus("skipped"),
  "show-draft": () => filterByStatus("draft"),
  "clear-filters": () => filterByStatus(filterForm.status.value),
  "save-model": () => runCommandWithoutDrafts("The model", saveModel),
  export: () => runCommandWithoutDrafts("The export", downloadExport),
};
for (const [id, handler] of Object.entries(CLICK_HANDLERS)) getElement(`#${id}`).onclick = handler;

function clickIfVisible(selector) {
  if (!getElement(selector).hidden) getElement(selector).click();
}

function focusInput(input) {
  input.focus();
  input.select();
}

registerShortcuts(
  {
    a: () => clickIfVisible("#accept"),
    r: () => clickIfVisible("#reject"),
    s: () => clickIfVisible("#skip"),
    x: () => clickIfVisible("#remove"),
    u: () => clickIfVisible("#undo"),
    y: () => clickIfVisible("#redo"),
    n: () => clickIfVisible("#add-target"),
    c: () => clickIfVisible("#mark-all-targets"),
    d: () => clickIfVisible("#show-alignment"),
    l: () => clickIfVisible("#show-decisions"),
    arrowleft: () => clickIfVisible("#previous"),
    arrowright: () => clickIfVisible("#next"),
    arrowup: () => item && editor.cycleTarget(-1),
    arrowdown: () => item && editor.cycleTarget(1),
    "?": () => clickIfVisible("#show-help"),
    "/": () => focusInput(filterForm.text),
    f: () => focusInput(getElement("#frame")),
    w: () => item && editor.selector.startCursor(),
  },
  (event) => editor.selector.handleKey(event),
);

addEventListener("beforeunload", (event) => item?.isDirty && event.preventDefault());
getElement("aside").addEventListener("focusout", () => item?.isDirty && enqueueTask(saveDrafts));
allTargetsCheckbox.checked = sessionStorage.marksAllTargets === "true";
allTargetsCheckbox.onchange = () =>
  void (sessionStorage.marksAllTargets = allTargetsCheckbox.checked);
filterForm.onsubmit = (event) => event.preventDefault();
filterForm.oninput = () => {
  clearTimeout(filterTimer);
  filterTimer = setTimeout(applyFilters, FILTER_DEBOUNCE_MS);
};
filterForm.onchange = ({ target }) => {
  if (target.matches("select")) target.blur(); // otherwise the next key selects another option
  applyFilters();
};
filterForm.frame.onfocus = filterForm.lemma.onfocus = () => loadFilterOptions().catch(showError);

runCommand(async () => {
  const query = new URLSearchParams(location.search);
  for (const input of filterForm.elements) {
    if (input.type === "checkbox") input.checked = query.has(input.name);
    else input.value = query.get(input.name) ?? input.value;
  }
  await pollServerState();
  await loadView(query.get("at") ?? "");
  setInterval(pollServerState, POLL_INTERVAL_MS);
  // Browsers throttle the timers of a background tab, so its status may be a minute old.
  document.addEventListener("visibilitychange", pollServerState);
});
