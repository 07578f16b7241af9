// A label is a class, a number or a list of classes.

import { spellNumber } from "./numbers.js";

export const NO_CLASS = "None of these";
/** The label that says so where an example has one class. Where it has several, that is `[]`. */
export const NONE_OF_THESE = "(none of these)";

export function spellLabel(label) {
  if (Array.isArray(label)) return label.join(", ") || NO_CLASS;
  if (label === NONE_OF_THESE) return NO_CLASS;
  return typeof label === "number" ? spellNumber(label) : String(label);
}

/** The service may give a class back in another case, and a list in another order. */
export function isSameLabel(one, other) {
  const plain = (label) => [label].flat().map((each) => String(each).toLowerCase());
  return JSON.stringify(plain(one).sort()) === JSON.stringify(plain(other).sort());
}

const spelling = (name) =>
  name
    .normalize("NFKC")
    .trim()
    .replace(/\s+/g, " ")
    .replace(/(?<=.)\.$/, "")
    .toLowerCase();

/** The one of these `names` that the service would take a typed name for, or else that name. */
export function asSpelledIn(names, typed) {
  if (names.includes(typed)) return typed;
  return names.find((name) => spelling(name) === spelling(typed)) ?? typed;
}
