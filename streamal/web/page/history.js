// The labeler's answers: those that the service has, under those that are still to be confirmed.

import { isSameLabel } from "./labels.js";

const PAGE = 50;
const LEAST_INTERVAL_MS = 1500;

export class History {
  /**
   * Each is {item, label, pending}, newest first. `pending` is the time of an answer that this page
   * has not seen confirmed. An entry stays the same object until its label changes.
   */
  entries = [];
  hasOlder = false;
  #client;
  #outbox;
  #limit = PAGE;
  /** What the entries were loaded from, unless they have been changed here since. */
  #loaded = { revision: null, limit: 0, at: 0 };

  constructor(client, outbox) {
    this.#client = client;
    this.#outbox = outbox;
  }

  find(id) {
    return this.entries.find((entry) => entry.item.id === id);
  }

  /** A null label takes the answer back. Gives the answer's time. */
  record(item, label, details) {
    const { id } = item;
    const kind = this.find(id) ? "correction" : "first";
    const pending = this.#outbox.put({ id, label, kind, ...details });
    this.entries = this.entries.filter((entry) => entry.item.id !== id);
    if (label !== null) this.entries.unshift({ item, label, pending });
    this.#loaded.revision = null;
    return pending;
  }

  /**
   * Make it as if the answer given `at` that time had never been, so that the `earlier` one is back.
   * Merely giving that one again would overrule whoever has answered since.
   */
  restore(item, earlier, at) {
    this.record(item, earlier, { undoes: [at], ...(!this.find(item.id) && { kind: undefined }) });
  }

  confirm(answers) {
    for (const { id, labeled_at: at } of answers) {
      if (this.find(id)?.pending === at) this.find(id).pending = null;
    }
  }

  extend() {
    this.#limit += PAGE;
  }

  /** Catch up with the service. Gives the ids whose answers are not what this page had. */
  async update({ revision, max_history: most }) {
    const limit = Math.min(this.#limit, most);
    // An answer that has left the outbox unconfirmed was refused, or was sent by another tab.
    const waiting = this.#outbox.unsent;
    const isWaiting = ({ item }) => waiting.some(({ id }) => id === item.id);
    const isInDoubt = this.entries.some((entry) => entry.pending && !isWaiting(entry));
    const isRecent = performance.now() - this.#loaded.at < LEAST_INTERVAL_MS;
    const isCurrent =
      limit === this.#loaded.limit && (revision === this.#loaded.revision || isRecent);
    if (isCurrent && !isInDoubt) return [];
    const stored = await this.#load(limit);
    // Another tab may have sent some during the load, too late for them to be in its reply.
    const unsent = [...waiting, ...this.#outbox.unsent];
    this.#loaded = { revision: unsent.length ? null : revision, limit, at: performance.now() };
    this.hasOlder = stored.length === limit && limit < most;
    return this.#merge(stored, unsent);
  }

  #merge(stored, unsent) {
    const before = new Map(this.entries.map((entry) => [entry.item.id, entry]));
    const after = new Map(stored.toReversed().map((entry) => [entry.item.id, entry]));
    for (const { id, label, labeled_at: pending } of unsent) {
      const item = (before.get(id) ?? after.get(id))?.item ?? { id, example: null };
      after.delete(id);
      if (label !== null) after.set(id, { item, label, pending });
    }
    this.entries = [...after.values()].reverse().map(({ item, label, pending }) => {
      const old = before.get(item.id);
      const known = old?.item.example ? old.item : item;
      const isSame = old && isSameLabel(old.label, label) && old.item.example === known.example;
      return Object.assign(isSame ? old : { item: known, label }, { pending });
    });
    const isChanged = (id) =>
      before.has(id) !== after.has(id) || !isSameLabel(before.get(id).label, after.get(id).label);
    return [...new Set([...before.keys(), ...after.keys()])].filter(isChanged);
  }

  /** Examples can be large, so they are asked for only if one is missing. */
  async #load(limit) {
    const load = (examples) => this.#client.call("desk/history", { query: { limit, examples } });
    const known = new Map(this.entries.map(({ item }) => [item.id, item]));
    let rows = await load(false);
    if (rows.some(({ id }) => !known.get(id)?.example)) rows = await load(true);
    return rows.map(({ label, ...item }) => ({
      item: item.example ? item : known.get(item.id),
      label,
    }));
  }
}
