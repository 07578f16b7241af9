// One labeler's work: the items in hand, what was done with them, and keeping the service told.

import { call, randomName } from "./api.js";
import { Outbox } from "./outbox.js";

const HAND = 4; // the item on screen, and those fetched ahead
const HISTORY_PAGE = 50;
const MAX_SKIPPED = 1000;

export class Desk {
  hand = [];
  skipped = [];
  /** Entries of {item, label}, newest first. */
  history = [];
  hasOlder = false;
  /** The history entry that is being changed. */
  editing = null;
  #undoings = [];
  #seat = randomName();
  #activeAt = Date.now();
  #onChange;

  constructor(overview, onChange) {
    this.overview = overview;
    this.outbox = new Outbox(overview.labeler);
    this.#onChange = onChange;
  }

  get item() {
    return this.editing?.item ?? this.hand[0];
  }

  get canUndo() {
    return !this.editing && this.#undoings.length > 0;
  }

  attend() {
    this.#activeAt = Date.now();
  }

  answer(label) {
    const { item, editing } = this;
    if (!item) return;
    this.#record(item, label);
    if (editing) {
      this.editing = null;
      this.#did(() => this.#record(item, editing.label));
    } else {
      this.hand.shift();
      this.#did(() => {
        this.#record(item, null);
        this.#takeBack(item);
      });
    }
  }

  skip() {
    if (this.editing || !this.item) return;
    const item = this.hand.shift();
    this.skipped = [...this.skipped, item.id].slice(-MAX_SKIPPED);
    this.#did(() => {
      this.skipped = this.skipped.filter((id) => id !== item.id);
      this.#takeBack(item);
    });
  }

  unskip() {
    this.skipped = [];
    this.#onChange();
  }

  undo() {
    if (!this.canUndo) return;
    this.#undoings.pop()();
    this.#onChange();
  }

  edit(entry) {
    this.editing = entry;
    this.#onChange();
  }

  async loadHistory() {
    const limit = Math.min(this.history.length + HISTORY_PAGE, this.overview.max_history);
    const stored = await call("/history", { query: { limit } });
    this.hasOlder = stored.length === limit && limit < this.overview.max_history;
    this.history = stored.map(({ label, ...item }) => ({ item, label }));
    for (const { id, label } of this.outbox.answers) {
      const known = this.history.find((entry) => entry.item.id === id);
      this.#remember(known?.item ?? { id, example: {} }, label);
    }
  }

  /** Send the answers, then renew the items in hand and top them up. */
  async exchange(isInView) {
    await this.outbox.send();
    // A page left open must not hold its items for ever, so only a person at it renews them.
    const isIdle = Date.now() - this.#activeAt > this.overview.lease * 1000;
    if (!isInView || (isIdle && this.hand.length)) {
      this.overview = await call("");
      return;
    }
    const want = Math.max(HAND - this.hand.length, 0);
    const body = { seat: this.#seat, holding: this.#held, skipped: this.skipped, want };
    const { items, lost, overview } = await call("/items", { body });
    this.overview = overview;
    // The item on screen stays even if it is lost: it must not change under a falling finger.
    const isKept = ({ id }, place) => !place || !lost.includes(id) || this.outbox.get(id);
    const taken = new Set([...this.#held, ...this.skipped]);
    this.hand = [...this.hand.filter(isKept), ...items.filter(({ id }) => !taken.has(id))];
  }

  leave() {
    const body = { seat: this.#seat, holding: this.outbox.unsent.map(({ id }) => id), want: 0 };
    call("/items", { body, keepalive: true }).catch(() => {}); // the leases lapse anyway
  }

  get #held() {
    return [...this.hand, ...this.outbox.unsent].map(({ id }) => id);
  }

  #record(item, label) {
    this.outbox.put(item.id, label);
    this.#remember(item, label);
  }

  #remember(item, label) {
    this.history = this.history.filter((entry) => entry.item.id !== item.id);
    if (label !== null) this.history.unshift({ item, label });
  }

  #takeBack(item) {
    this.hand = [item, ...this.hand.filter(({ id }) => id !== item.id)];
  }

  #did(undoing) {
    this.#undoings.push(undoing);
    this.#onChange();
  }
}
