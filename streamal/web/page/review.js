// The labels that the model or another labeler doubts. An answer here confirms or corrects one.

import { isStillWorking } from "./api.js";
import { uptime } from "./clock.js";
import { Worklist } from "./worklist.js";

const FETCHED = 20;
const FRESH_SECONDS = 30;
const LEAST_SECONDS = 1;
const TIMEOUT_MS = 60_000;

function asItem({ id, example, texts, ...doubt }) {
  const likeliest = [doubt.label, doubt.suggestion, ...doubt.answers.map(({ label }) => label)];
  const offer = { prediction: doubt.label, likeliest: likeliest.flat(), isToConfirm: true };
  return { id, example, texts, doubt, offer };
}

export class Review extends Worklist {
  /** Why the list could not be loaded. */
  failure = null;
  /** How many of the doubted labels are neither in hand nor skipped, once that is known. */
  #further = null;
  /** The ids that were answered too lately for a list on its way to leave them out. */
  #reviewed = new Set();
  #isLoading = false;
  #loaded = { at: -Infinity, seconds: 0 };

  /** The labels that are left to review, or null. */
  get count() {
    return this.#further === null ? null : this.hand.length + this.#further;
  }

  /** For each item in hand, the time of the last answer that its card shows. */
  get cards() {
    return Object.fromEntries(this.hand.map(({ id, doubt }) => [id, doubt.as_of]));
  }

  record(item, label, details) {
    this.#reviewed.add(item.id);
    const review = { kind: "review", as_of: item.doubt.as_of, confidence: 1 };
    return this.desk.history.record(item, label, { ...details, ...review });
  }

  /** A review takes the place of the reviewer's own earlier answer, which then comes back. */
  revoke(item, at) {
    const own = item.doubt.answers.findLast((each) => each.labeler === this.desk.overview.labeler);
    this.desk.history.restore(item, own?.label ?? null, at);
  }

  unskip() {
    [this.#further, this.#loaded.at] = [null, -Infinity];
    super.unskip();
  }

  /** Cross-validation can take long, so nothing waits for this. */
  async update(isShown) {
    if (!isShown) [this.hand, this.#further, this.#loaded.at] = [[], null, -Infinity];
    const { at, seconds } = this.#loaded;
    const rest = this.#further > 0 && !this.failure ? 0 : Math.max(5 * seconds, LEAST_SECONDS);
    const isDue = uptime() - at >= Math.min(this.hand.length < 2 ? rest : Infinity, FRESH_SECONDS);
    if (!isShown || !isDue || this.#isLoading) return;
    const began = uptime();
    this.#isLoading = true;
    this.#reviewed = new Set(this.desk.outbox.unsent.map(({ id }) => id));
    try {
      const query = { count: FETCHED + this.skipped.length + this.#reviewed.size };
      this.#take(await this.desk.client.list("review", { query, timeout: TIMEOUT_MS }));
      this.failure = null;
    } catch (error) {
      this.failure = isStillWorking(error) ? null : error;
    }
    this.#isLoading = false;
    this.#loaded = { at: uptime(), seconds: uptime() - began };
    this.desk.redraw();
  }

  #take({ members, total }) {
    const shown = this.hand.slice(0, 1);
    const passed = new Set([...this.#reviewed, ...this.skipped, ...shown.map(({ id }) => id)]);
    this.hand = [...shown, ...members.filter(({ id }) => !passed.has(id)).map(asItem)];
    this.#further = total - members.length;
  }
}
