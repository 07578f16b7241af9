// Each class's digit. While the page is open, a digit never comes to mean another class.

import { DIGITS } from "./chooser-parts.js";

export class ClassKeys {
  /** Every class that has been seen, in that order, with its digit if one was free. */
  #digits = new Map();
  #mostButtons;

  /** Take note of the present classes, and give them in the order in which they were first seen. */
  arrange(classes) {
    // A page that began with buttons keeps them, and their keys, when a few classes are added.
    this.#mostButtons ??= DIGITS.length * (classes.length > DIGITS.length ? 1 : 2);
    const added = classes.filter((name) => !this.#digits.has(name));
    const taken = new Set(this.#digits.values());
    const free = DIGITS.filter((digit) => !taken.has(digit) && !added.includes(digit));
    for (const name of added) {
      const isOwnKey = DIGITS.includes(name) && !taken.has(name); // as in a rating
      this.#digits.set(name, isOwnKey ? name : free.shift());
    }
    return [...this.#digits.keys()].filter((name) => classes.includes(name));
  }

  areFew(classes) {
    return classes.length <= this.#mostButtons;
  }

  digitOf(name) {
    return this.#digits.get(name);
  }
}
