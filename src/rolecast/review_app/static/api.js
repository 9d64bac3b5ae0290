// Requests to the server, the task queue that serializes them, and this tab's undo history.

import { getElement, setOptionalText } from "./dom.js";

const HTTP_CONFLICT = 409;

let lastTask = Promise.resolve();
let pendingTaskCount = 0;

/** Call the API. A failed request throws an error with the HTTP `status`, if there is one. */
export async function fetchResponse(method, path, query = {}, body = undefined) {
  let response;
  try {
    response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, {
      method,
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
  } catch {
    throw new Error("The server does not respond. Start rolecast review again, then retry.");
  }
  if (response.ok) return response;
  const { error } = await response.json();
  throw Object.assign(new Error(error), { status: response.status });
}

/** Like `fetchResponse`, but resolve to the response's JSON. */
export const sendRequest = async (...parameters) => (await fetchResponse(...parameters)).json();

export const showError = (error) => void setOptionalText("#error", error.message);

export const clearError = () => void setOptionalText("#error", "");

/** Run `task` after all earlier tasks, and show its error if it throws. */
export function enqueueTask(task) {
  const body = getElement("body");
  body.ariaBusy = ++pendingTaskCount > 0;
  lastTask = lastTask
    .then(task)
    .catch(showError)
    .finally(() => (body.ariaBusy = --pendingTaskCount > 0));
}

// A step is {actionId, key, targetId, type}, where the type is "edit", "discard" or "commit".
// The server stores what each action changed.
const stacks = JSON.parse(sessionStorage.undoHistory ?? '{"undo": [], "redo": []}');

const saveStacks = () => (sessionStorage.undoHistory = JSON.stringify(stacks));

/** `direction` is "undo" or "redo". */
export const canRevert = (direction) => stacks[direction].length > 0;

export function recordStep(step) {
  if (!step.actionId) return;
  // A decision or rename absorbs the edits before it, so undoing it leaves their draft intact.
  if (step.type === "commit") stacks.undo = stacks.undo.filter(({ type }) => type !== "edit");
  stacks.undo.push(step);
  stacks.redo = [];
  saveStacks();
}

/** Revert the last step on the `direction` stack, and return it. */
export async function revertStep(direction) {
  const step = stacks[direction].at(-1);
  try {
    const { actionId } = await sendRequest("POST", "revert", {}, { actionId: step.actionId });
    stacks[direction].pop();
    stacks[direction === "undo" ? "redo" : "undo"].push({ ...step, actionId });
    return step;
  } catch (error) {
    if (error.status === HTTP_CONFLICT) stacks[direction].pop(); // a retry cannot succeed
    throw error;
  } finally {
    saveStacks();
  }
}
