// Answers that the service has not confirmed. They are kept in the browser until it does.

import { call } from "./api.js";

export class Outbox {
  #prefix;

  constructor(labeler) {
    this.#prefix = `streamal.outbox.${JSON.stringify(labeler)}.`;
  }

  /** Each is {id, label, at}, with a `refusal` once the service has turned it down. */
  get answers() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .sort((one, other) => one.at - other.at);
  }

  get unsent() {
    return this.answers.filter((answer) => !answer.refusal);
  }

  get(id) {
    return JSON.parse(localStorage.getItem(this.#prefix + id));
  }

  /** A null label takes the answer back. Only the latest word on an item needs sending. */
  put(id, label) {
    this.#store({ id, label, at: Date.now() });
  }

  async send() {
    const answers = this.unsent;
    if (!answers.length) return;
    const body = answers.map(({ id, label }) => ({ id, label }));
    const { refused } = await call("/answers", { body });
    const refusals = new Map(refused.map(({ index, message }) => [index, message]));
    answers.forEach((answer, index) => {
      if (this.get(answer.id)?.label !== answer.label) return; // changed while on its way
      if (refusals.has(index)) this.#store({ ...answer, refusal: refusals.get(index) });
      else localStorage.removeItem(this.#prefix + answer.id);
    });
  }

  #store(answer) {
    localStorage.setItem(this.#prefix + answer.id, JSON.stringify(answer));
  }
}
