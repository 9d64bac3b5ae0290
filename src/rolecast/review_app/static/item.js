// The displayed sentence and its targets. Edits apply locally first, and are then saved as drafts.

import { recordStep, sendRequest } from "./api.js";

const createEmptyTarget = () => ({
  targetId: "",
  baseVersion: "",
  version: "",
  status: "pending",
  confidencePercent: null,
  draftNames: [],
  otherDrafts: [],
  form: { frame: "", lemma: "", factuality: "", target: [], roles: [] },
});

export const hasWords = ({ form }) => form.target.length > 0;

export const hasDraft = (target) => target.draftNames.length > 0 || Boolean(target.isDirty);

export const hasConflict = (target) =>
  target.baseVersion !== target.version || target.otherDrafts.length > 0;

export class ReviewItem {
  constructor(json, activeTargetId) {
    Object.assign(this, json);
    const needsNewTarget = this.newFrames.length && !activeTargetId;
    if (!this.targets.length || needsNewTarget) this.targets.push(createEmptyTarget());
    this.activeTarget =
      this.targets.find(({ targetId }) => targetId === activeTargetId) ?? this.targets[0];
  }

  get isDirty() {
    return this.targets.some(({ isDirty }) => isDirty);
  }

  /** Return the fields of the server's `TargetEdit`. The default refers to the whole sentence. */
  serializeEdit(target = createEmptyTarget()) {
    const { targetId, baseVersion, draftNames } = target;
    const form = hasWords(target) && !target.isDiscarded ? target.form : null;
    return { targetId, baseVersion, draftNames, form, itemState: this.itemState };
  }

  /** Activate `target`, or a new one by default. Other targets without words are dropped. */
  activateTarget(target = this.targets.find((other) => !hasWords(other)) ?? createEmptyTarget()) {
    this.targets = this.targets.filter((other) => hasWords(other) || other === target);
    if (!this.targets.includes(target)) this.targets.push(target);
    this.activeTarget = target;
  }

  /** Call `mutate` on a copy of the active form, so that `saveDrafts` can detect the change. */
  editForm(mutate) {
    const target = this.activeTarget;
    target.form = structuredClone(target.form);
    mutate(target.form);
    Object.assign(target, { isDirty: hasWords(target), isDiscarded: false });
  }

  /** Replace all drafts of the active target with `form`, or discard them if it is null. */
  replaceDrafts(form) {
    const target = this.activeTarget;
    Object.assign(target, {
      form: form ?? target.currentForm ?? target.form,
      isDiscarded: !form,
      baseVersion: target.version,
      draftNames: [...target.draftNames, ...target.otherDrafts.map(({ name }) => name)],
      otherDrafts: [],
      isDirty: true,
    });
  }

  /** Save all edits, including those made during a request. Return the last response, if any. */
  async saveDrafts() {
    let response;
    while (this.isDirty) {
      const target = this.targets.find(({ isDirty }) => isDirty);
      const sentForm = target.form;
      const type = target.isDiscarded ? "discard" : "edit";
      response = await sendRequest("PUT", `drafts/${this.key}`, {}, this.serializeEdit(target));
      const { actionId, targetId, draftNames } = response;
      const isDirty = target.form !== sentForm;
      Object.assign(target, { targetId, draftNames, isDirty, isDiscarded: false });
      recordStep({ actionId, key: this.key, targetId, type });
      if (response.conflict) break;
    }
    return response;
  }
}
