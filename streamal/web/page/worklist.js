// Items that are worked through one at a time: answered, skipped, and brought back by Undo.

import { spellLabel } from "./labels.js";

const MAX_SKIPPED = 1000;

/**
 * A subclass fills `hand`, and says what an answer to one of its items is:
 *   record(item, label, details)   gives it, and returns its time
 *   revoke(item, time)             takes it back
 */
export class Worklist {
  /** The item on screen, and those that follow it. */
  hand = [];
  skipped = [];
  /** The history entry that is being changed. */
  editing = null;
  /** What the last Undo did, if the card does not show that. */
  undone = "";
  /** By id, the classes that were chosen for an item that has left the screen unanswered. */
  drafts = new Map();
  /** Each is {id, revert}, oldest first. */
  #steps = [];
  /** By id, why an item can no longer be answered, as {cause, labeler}. */
  #losses = new Map();

  constructor(desk) {
    this.desk = desk;
  }

  get item() {
    return this.editing?.item ?? this.hand[0];
  }

  /** A lost item stays until the labeler moves on, or a key meant for it would answer the next. */
  get loss() {
    const { item, editing } = this;
    if (editing) return this.desk.history.find(item.id) ? null : { cause: "withdrawn" };
    const loss = this.#losses.get(item?.id);
    return loss && loss.cause !== "expired" ? loss : null; // a late answer is still learned
  }

  get canAnswer() {
    return Boolean(this.item) && !this.loss;
  }

  get canUndo() {
    return !this.editing && this.#steps.length > 0;
  }

  /** `details` are further fields of the label message. */
  answer(label, details) {
    if (!this.canAnswer) return;
    if (this.editing) return this.#correct(label, details);
    const item = this.hand.shift();
    const at = this.record(item, label, details);
    this.#did(item, () => {
      this.revoke(item, at);
      this.takeBack(item);
    });
  }

  skip() {
    if (this.loss) return this.#dismiss();
    if (this.editing || !this.item) return;
    const item = this.hand.shift();
    this.skipped = [...this.skipped, item.id].slice(-MAX_SKIPPED);
    this.#did(item, () => {
      this.skipped = this.skipped.filter((id) => id !== item.id);
      this.takeBack(item);
    });
  }

  unskip() {
    this.skipped = [];
    this.desk.onChange();
  }

  undo() {
    if (!this.canUndo) return;
    this.undone = this.#steps.pop().revert() ?? "";
    this.desk.onChange();
  }

  edit(entry) {
    [this.editing, this.undone] = [entry, ""];
    this.desk.onChange();
  }

  /** Give up these items. The one on screen stays, to say why. */
  lose(losses) {
    this.#losses = new Map(losses.map((loss) => [loss.id, loss]));
    this.hand = this.hand.filter(({ id }, place) => place === 0 || !this.#losses.has(id));
  }

  takeBack(item) {
    this.#losses.delete(item.id);
    this.hand = [item, ...this.hand.filter(({ id }) => id !== item.id)];
  }

  /** Earlier steps go too: Undo would otherwise reach past the one that the labeler has in mind. */
  forgetSteps(ids) {
    this.#steps.splice(0, this.#steps.findLastIndex(({ id }) => ids.includes(id)) + 1);
  }

  #correct(label, details) {
    const { history } = this.desk;
    const { item, label: earlier } = history.find(this.item.id);
    const at = history.record(item, label, details);
    this.editing = null;
    this.#did(item, () => {
      history.restore(item, earlier, at);
      return `Your answer to ${item.id} is “${spellLabel(earlier)}” again.`;
    });
  }

  #dismiss() {
    if (this.editing) this.editing = null;
    else this.hand.shift();
    this.desk.onChange();
  }

  #did({ id }, revert) {
    this.#steps.push({ id, revert });
    this.undone = "";
    this.desk.noteStep();
  }
}
