// Something that the service works out for a view, kept fresh while that view is shown.

import { uptime } from "./clock.js";

const LONGEST_REST_SECONDS = 30;
/** On a large ledger a report takes a while, and is then asked for less often. */
const REST_FACTOR = 20;

export class Report {
  /** The latest reply, which stays while later requests fail. */
  value = null;
  failure = null;
  #load;
  #onChange;
  #dueAt = 0;
  #request = null;

  constructor(load, onChange) {
    this.#load = load;
    this.#onChange = onChange;
  }

  /** Nothing waits for this, so a slow report holds up no answer. */
  update() {
    if (!this.#request && uptime() >= this.#dueAt) this.reload();
  }

  async reload() {
    const [began, request] = [uptime(), (this.#request = this.#load())];
    const [{ value, reason }] = await Promise.allSettled([request]);
    if (request !== this.#request) return; // a later one has taken its place
    this.#request = null;
    this.failure = reason ?? null;
    if (!reason) this.value = value;
    const rest = reason ? 0 : Math.min(REST_FACTOR * (uptime() - began), LONGEST_REST_SECONDS);
    this.#dueAt = began + rest;
    this.#onChange();
  }
}
