// Laying out an example for reading.

import { html } from "./dom.js";
import { whole } from "./format.js";

const LONG_TEXT = 48;
const SHOWN_AT_ONCE = 100;

const isNested = (value) => typeof value === "object" && value !== null;
const isProse = (value) => typeof value === "string" && /\s/.test(value) && value.length > 24;
const isLong = (value) => typeof value === "string" && value.length > LONG_TEXT;
const isFlatList = (value) => Array.isArray(value) && !value.some((v) => isNested(v) || isLong(v));

function kindOf(value) {
  if (isProse(value) || isLong(value)) return "prose";
  if (!isNested(value) || !Object.keys(value).length) return "short";
  return isFlatList(value) ? "list" : "group";
}

function scalar(value) {
  if (value === null) return html("span", { class: "absent" }, "none");
  if (value === "" || isNested(value)) return html("span", { class: "absent" }, "empty");
  // Fifteen digits hide the noise in 0.30000000000000004, and nothing that was measured.
  const isFraction = typeof value === "number" && !Number.isInteger(value);
  return String(isFraction ? Number(value.toPrecision(15)) : value);
}

/** Draws the first entries, and a button for the next, so that a huge value opens at once. */
function inSteps(entries, draw, start = 0) {
  const end = start + SHOWN_AT_ONCE;
  const drawn = entries.slice(start, end).map(draw);
  if (end >= entries.length) return drawn;
  const onclick = () => more.replaceWith(...inSteps(entries, draw, end));
  const text = `Show more (${whole(entries.length - end)} left)`;
  const more = html("button", { type: "button", class: "quiet more", onclick }, text);
  return [...drawn, more];
}

function content(value, kind) {
  if (kind === "list") {
    return inSteps(value, (each) => html("span", { class: "chip", dir: "auto" }, scalar(each)));
  }
  if (kind !== "group") return scalar(value);
  const numbered = Array.isArray(value) && value.map((each, index) => [`${index + 1}`, each]);
  return fieldList(numbered || Object.entries(value));
}

function field([name, value]) {
  const kind = kindOf(value);
  return html(
    "div",
    { class: `field ${kind}` },
    html("dt", {}, name),
    html("dd", { dir: kind === "prose" ? "auto" : null }, content(value, kind)),
  );
}

const fieldList = (entries) => html("dl", { class: "fields" }, inSteps(entries, field));

/** The fields that the settings name, then text, then short values, then nested ones. */
function inReadingOrder({ id, example }, { field_order: first, id_field: idField }) {
  const kinds = ["prose", "short", "list", "group"];
  const rank = ([name, value]) =>
    first.includes(name) ? first.indexOf(name) - first.length : kinds.indexOf(kindOf(value));
  return Object.entries(example)
    .filter(([name, value]) => name !== idField || String(value) !== id)
    .sort((one, other) => rank(one) - rank(other));
}

export const drawExample = (item, overview) => fieldList(inReadingOrder(item, overview));

/** One line by which to know an item again. */
export function summarise(item, overview) {
  const entries = inReadingOrder(item, overview).filter(([, value]) => !isNested(value));
  if (!entries.length) return item.id;
  const [[, lead]] = entries;
  const pairs = entries.slice(0, 4).map(([name, value]) => `${name} ${value}`);
  return (isProse(lead) ? lead : pairs.join(" · ")).slice(0, 120);
}
