// Answers that the service has not confirmed. They are kept in the browser until it does.
// One that it refuses stays too, with its `refusal`, so that every tab tells of it until dismissed.

import { browserStore } from "./storage.js";

const SENT_AT_ONCE = 500;

export class Outbox {
  #client;
  #clock;
  #prefix;

  constructor(client, clock, { deployment, labeler }) {
    this.#client = client;
    this.#clock = clock;
    this.#prefix = `streamal.outbox.${deployment}.${JSON.stringify(labeler)}.`;
  }

  get unsent() {
    return this.#answers.filter((answer) => !answer.refusal);
  }

  get refused() {
    return this.#answers.filter((answer) => answer.refusal);
  }

  dismissRefusals() {
    for (const { id } of this.refused) browserStore.remove(this.#prefix + id);
  }

  /**
   * Takes a label message, whose `kind` says what the service should find, and gives its time.
   * That is fixed here, so that a request that arrives late cannot overrule a later one.
   * Only the latest word on an item needs sending.
   */
  put(answer) {
    const last = this.#get(answer.id);
    const replaced = last?.refusal ? null : last;
    const message = { ...answer, labeled_at: this.#clock.stamp(last?.labeled_at) };
    // What is corrected must be an answer that the service is known to have had.
    if (replaced && answer.kind === "correction") {
      Object.assign(message, { kind: replaced.kind, as_of: replaced.as_of });
    }
    if (answer.undoes) message.undoes = [...(replaced?.undoes ?? []), ...answer.undoes];
    this.#store(message);
    return message.labeled_at;
  }

  /** Gives the answers that the service has confirmed. */
  async send() {
    const answers = this.unsent.slice(0, SENT_AT_ONCE);
    if (!answers.length) return [];
    const { refused } = await this.#client.call("desk/answers", { body: answers });
    const refusals = new Map(refused.map(({ index, message }) => [index, message]));
    answers.forEach((answer, index) => {
      if (this.#get(answer.id)?.labeled_at > answer.labeled_at) return; // changed while on its way
      if (refusals.has(index)) this.#store({ ...answer, refusal: refusals.get(index) });
      else browserStore.remove(this.#prefix + answer.id);
    });
    return answers.filter((_, index) => !refusals.has(index));
  }

  get #answers() {
    return browserStore
      .keys()
      .filter((key) => key.startsWith(this.#prefix))
      .map((key) => JSON.parse(browserStore.get(key)))
      .filter(Boolean) // another tab may just have sent it
      .sort((one, other) => one.labeled_at - other.labeled_at);
  }

  #get(id) {
    return JSON.parse(browserStore.get(this.#prefix + id));
  }

  #store(answer) {
    browserStore.set(this.#prefix + answer.id, JSON.stringify(answer));
  }
}
