// One labeler's work: their queries, their review and their answers, as the service knows them.

import { ClassKeys } from "./class-keys.js";
import { Clock, uptime } from "./clock.js";
import { Explore } from "./explore.js";
import { History } from "./history.js";
import { Outbox } from "./outbox.js";
import { Queries } from "./queries.js";
import { Report } from "./report.js";
import { Review } from "./review.js";

export class Desk {
  queries = new Queries(this);
  review = new Review(this);
  progress = new Report(
    () => this.client.call("desk/progress"),
    () => this.redraw(),
  );
  explore = new Explore(this);
  keys = new ClassKeys();
  hasBegun = false;
  #clock = new Clock();
  #activeAt = Date.now();

  /** `redraw` shows what has changed, and `onChange` also tells the service at once. */
  constructor(client, overview, { onChange, redraw }) {
    this.client = client;
    this.overview = overview;
    this.onChange = onChange;
    this.redraw = redraw;
    this.#clock.set(overview.now);
    this.outbox = new Outbox(client, this.#clock, overview);
    this.history = new History(client, this.outbox);
  }

  get isIdle() {
    return Date.now() - this.#activeAt > this.overview.lease * 1000;
  }

  /** Someone is at the page. After a break, their items are renewed at once. */
  attend() {
    const wasIdle = this.isIdle;
    this.#activeAt = Date.now();
    if (wasIdle) this.onChange();
  }

  /** An item has been answered or skipped. */
  noteStep() {
    this.hasBegun = true;
    this.onChange();
  }

  showOlder() {
    this.history.extend();
    this.onChange();
  }

  async sendAnswers() {
    this.history.confirm(await this.outbox.send());
  }

  async updateItems(view, isVisible) {
    const askedAt = uptime();
    this.overview = await this.queries.update({ isShown: view === "label", isVisible });
    this.#clock.set(this.overview.now, askedAt);
    if (isVisible) this.updateReports(view);
  }

  updateReports(view) {
    this.review.update(view === "review");
    if (view === "progress") this.progress.update();
    if (this.overview.is_admin) this.explore.update(view);
  }

  /** What was changed elsewhere, or was refused, is not this page's to undo. */
  async updateHistory() {
    const ids = await this.history.update(this.overview);
    for (const work of [this.queries, this.review]) work.forgetSteps(ids);
  }
}
