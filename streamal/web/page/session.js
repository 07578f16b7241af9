// Keeping in touch with the service, as one labeler and with one deployment.

import { currentAccount } from "./account.js";
import { Client } from "./api.js";
import { Desk } from "./desk.js";

const POLL_MS = 2000;

export const WORK_VIEWS = ["label", "review"];
export const VIEWS = [...WORK_VIEWS, "progress", "new", "search", "classes"];

export const viewName = () => VIEWS.find((name) => location.hash === `#${name}`) ?? "label";

export class Session {
  account = currentAccount();
  desk = null;
  /** Whether the service now shows examples otherwise, as when it hides another field. */
  isOutdated = false;
  /** Why the last exchange failed, if it did. */
  failure = null;
  #onChange;
  #isOver = false;
  #isWanted = false;
  #wake = () => {};

  constructor(onChange) {
    this.#onChange = onChange;
    this.#run();
  }

  /** Show what has changed, and tell the service at once. */
  refresh() {
    this.#onChange();
    this.#isWanted = true;
    this.#wake();
  }

  end() {
    this.#isOver = true;
    this.#wake();
  }

  /** One exchange at a time, so that each starts from what the last one left. */
  async #run() {
    while (!this.#isOver && !this.failure?.signedOut) {
      this.#isWanted = false;
      try {
        await this.#exchange();
        this.failure = null;
      } catch (error) {
        this.failure = error;
        // A report that was never asked for would look as if it were still being worked out.
        if (!document.hidden && !error.signedOut) this.desk?.updateReports(viewName());
      }
      this.#onChange();
      if (!this.#isWanted && !this.#isOver) {
        await new Promise((resolve) => setTimeout((this.#wake = resolve), POLL_MS));
      }
    }
    this.desk?.queries.free();
  }

  async #exchange() {
    const desk = (this.desk ??= await this.#openDesk());
    await desk.sendAnswers();
    const { presentation } = desk.overview;
    await desk.updateItems(viewName(), !document.hidden);
    this.isOutdated ||= desk.overview.presentation !== presentation;
    if (document.hidden || !WORK_VIEWS.includes(viewName())) return;
    this.#onChange(); // the new items need not wait for the history
    await desk.updateHistory();
  }

  async #openDesk() {
    const overview = await new Client(this.account).call("desk");
    const client = new Client(this.account, overview.deployment);
    const desk = new Desk(client, overview, {
      onChange: () => this.refresh(),
      redraw: this.#onChange,
    });
    await desk.updateHistory();
    return desk;
  }
}
