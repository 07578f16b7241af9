// An admin's work beside the queue: what is new, a search, the classes, and acting on each.

import { Report } from "./report.js";

const TIMEOUT_MS = 60_000;
const SHOWN_MEMBERS = 100;
const FIRST_HITS = 50;

export class Explore {
  /** What the last action did. */
  outcome = "";
  /** The parameters of the search. */
  query = { limit: FIRST_HITS };
  #desk;
  #loadedFor = "";

  constructor(desk) {
    const report = (route, query = () => ({})) =>
      new Report(
        () => desk.client.call(route, { query: query(), timeout: TIMEOUT_MS }),
        () => desk.redraw(),
      );
    this.#desk = desk;
    this.reports = {
      new: report("new", () => ({ examples: SHOWN_MEMBERS })),
      search: report("search", () => this.query),
      classes: report("classes"),
    };
  }

  /** A list must not move while someone picks from it, unless part of it may have been erased. */
  update(view) {
    const report = this.reports[view];
    const state = `${view} ${this.#desk.overview.erasures}`;
    if (state !== this.#loadedFor) {
      for (const each of Object.values(this.reports)) each.value = null;
      this.outcome = "";
      report?.reload();
    } else if (!report?.value?.length || report.failure) report?.update();
    this.#loadedFor = state;
  }

  search(query) {
    this.query = { limit: FIRST_HITS, ...query };
    this.outcome = "";
    this.reports.search.reload();
  }

  /** POST `body`, and have `describe` put the reply in words. */
  async act(route, body, describe) {
    const reply = await this.#desk.client.call(route, { body, timeout: TIMEOUT_MS });
    this.outcome = describe(reply);
    for (const report of Object.values(this.reports)) if (report.value) report.reload();
    this.#desk.onChange();
  }
}
