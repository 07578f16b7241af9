// The open queries that this page has leased.

import { randomName } from "./account.js";
import { Worklist } from "./worklist.js";

const HAND = 4; // the item on screen, and those fetched ahead
const MAX_HELD = 1000;

export class Queries extends Worklist {
  #seat = randomName();

  record(item, label, details) {
    return this.desk.history.record(item, label, details);
  }

  revoke(item) {
    this.desk.history.record(item, null);
    this.forgetSteps([item.id]); // the null would cancel an earlier answer that Undo brought back
  }

  /** Renew the items in hand and top them up, or free them if not shown. Gives the overview. */
  async update({ isShown, isVisible }) {
    const { client, outbox, review, isIdle } = this.desk;
    (isShown ? review : this).hand = [];
    // A page left open must not hold its items for ever, so only a person at it renews them.
    const renew = !this.hand.length || (isVisible && !isIdle);
    const want = isShown && isVisible ? Math.max(HAND - this.hand.length, 0) : 0;
    const hand = { holding: this.#held, skipped: this.skipped, reviewing: review.cards };
    const body = { seat: this.#seat, ...hand, want, renew };
    const { unsent } = outbox;
    const { items, losses, overview } = await client.call("desk/items", { body });
    // Until it has heard of an undo, the service takes the item for answered.
    const changing = new Set([...unsent, ...outbox.unsent].map(({ id }) => id));
    for (const work of [this, review]) work.lose(losses.filter(({ id }) => !changing.has(id)));
    const taken = new Set([...this.#held, ...this.skipped]);
    this.hand.push(...items.filter(({ id }) => !taken.has(id)));
    return overview;
  }

  free() {
    this.hand = [];
    const body = { seat: this.#seat, holding: this.#held, want: 0 };
    // If this fails, the leases lapse by themselves.
    this.desk.client.call("desk/items", { body, keepalive: true }).catch(() => {});
  }

  get #held() {
    return [...this.hand, ...this.desk.outbox.unsent].map(({ id }) => id).slice(0, MAX_HELD);
  }
}
