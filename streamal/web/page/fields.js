// Laying out an example for reading.

import { isPicture, picture, withLinks } from "./addresses.js";
import { breakable, html } from "./dom.js";
import { counted, whole } from "./format.js";
import { drawMail, fold, isChat, Mail, readMessage, withMails } from "./messages.js";
import { foldColumns, numbersIn } from "./vectors.js";

const LONG_TEXT = 48;
const LONGEST_SUMMARY = 160;
const SHOWN_AT_ONCE = 100;
const READING_ORDER = ["pictures", "prose", "chat", "short", "list", "group", "vector"];

const isNested = (value) => typeof value === "object" && value !== null && !(value instanceof Mail);
const isProse = (value) => typeof value === "string" && /\s/.test(value) && value.length > 24;
const isLong = (value) =>
  value instanceof Mail || (typeof value === "string" && value.length > LONG_TEXT);

function kindOf(value, hosts) {
  const members = Array.isArray(value) ? value : [value];
  if (members.length && members.every((each) => isPicture(each, hosts))) return "pictures";
  if (isProse(value) || isLong(value)) return "prose";
  if (!isNested(value) || !Object.keys(value).length) return "short";
  if (isChat(value)) return "chat";
  if (numbersIn(value)) return "vector";
  const isChip = (each) => !isNested(each) && !isLong(each) && !isPicture(each, hosts);
  return members.every(isChip) ? "list" : "group";
}

function scalar(value) {
  if (value instanceof Mail) return drawMail(value);
  if (value === null) return html("span", { class: "absent" }, "none");
  if (value === "" || isNested(value)) return html("span", { class: "absent" }, "empty");
  if (typeof value === "string") return withLinks(value);
  // Fifteen digits hide the noise in 0.30000000000000004, and nothing that was measured.
  const isFraction = typeof value === "number" && !Number.isInteger(value);
  return String(isFraction ? Number(value.toPrecision(15)) : value);
}

/** Draws the first entries, and a button for the next, so that a huge value opens at once. */
function inSteps(entries, draw, start = 0) {
  const end = start + SHOWN_AT_ONCE;
  const drawn = entries.slice(start, end).flatMap(draw);
  if (end >= entries.length) return drawn;
  const onclick = () => more.replaceWith(...inSteps(entries, draw, end));
  const text = `Show more (${whole(entries.length - end)} left)`;
  const more = html("button", { type: "button", class: "quiet more", onclick }, text);
  return [...drawn, more];
}

function chips(values) {
  const chip = (value) => html("span", { class: "chip", dir: "auto" }, scalar(value));
  return html("div", { class: "chips" }, inSteps(values, chip));
}

function folded(vector, hosts) {
  const numbers = numbersIn(vector);
  return fold(counted(numbers.length, "number"), () =>
    Array.isArray(vector) ? chips(numbers) : fieldList(Object.entries(vector), hosts),
  );
}

/** Whoever speaks first, other than the system, stands on one side, and the others opposite. */
function conversation(chat, hosts) {
  const messages = chat.map(readMessage);
  const first = messages.find(({ speaker }) => speaker !== "system")?.speaker;
  const said = (part) => html("div", { dir: "auto" }, content(part, kindOf(part, hosts), hosts));
  const draw = ({ speaker, parts, others }) =>
    html(
      "div",
      { class: speaker === first || speaker === "system" ? "message" : "message reply" },
      html("b", {}, speaker),
      parts.map(said),
      others.length > 0 && fieldList(others, hosts),
    );
  return inSteps(messages, draw);
}

function content(value, kind, hosts) {
  if (kind === "pictures") return inSteps([value].flat(), picture);
  if (kind === "vector") return folded(value, hosts);
  if (kind === "chat") return conversation(value, hosts);
  if (kind === "list") return chips(value);
  if (kind !== "group") return scalar(value);
  const numbered = Array.isArray(value) && value.map((each, index) => [`${index + 1}`, each]);
  return fieldList(numbered || Object.entries(value), hosts);
}

function fieldList(entries, hosts) {
  const field = ([name, value]) => {
    const kind = kindOf(value, hosts);
    return html(
      "div",
      { class: `field ${kind}` },
      html("dt", {}, breakable(name)),
      html("dd", { dir: kind === "prose" ? "auto" : null }, content(value, kind, hosts)),
    );
  };
  return html("dl", { class: "fields" }, inSteps(entries, field));
}

/** The fields that the settings name come first, and the others by their kind. */
function inReadingOrder(item, overview) {
  const [id, example] = [item.id, withMails(item)];
  const { field_order: first, id_field: idField, image_hosts: hosts } = overview;
  const isId = ([name, value]) => name === idField && !isNested(value) && String(value) === id;
  const entries = Object.entries(example ?? {}).filter((entry) => !isId(entry));
  const rank = ([name, value]) =>
    first.includes(name)
      ? first.indexOf(name) - first.length
      : READING_ORDER.indexOf(kindOf(value, hosts));
  return foldColumns(entries, first)
    .map((entry) => ({ entry, rank: rank(entry) }))
    .sort((one, other) => one.rank - other.rank)
    .map(({ entry }) => entry);
}

export function drawExample(item, overview) {
  const entries = inReadingOrder(item, overview);
  const list = fieldList(entries, overview.image_hosts);
  // With nothing else to read, a vector is what the labeler has to go by.
  if (entries.length === 1 && numbersIn(entries[0][1])) list.querySelector("details").open = true;
  return list;
}

function wordsOf(value) {
  if (!isChat(value)) return value instanceof Mail ? value.text : value;
  const said = value.map(readMessage).filter(({ speaker }) => speaker !== "system");
  const parts = said.flatMap(({ parts }) => parts.map(wordsOf));
  return parts.filter((part) => typeof part === "string").join(" · ");
}

/** One line by which to know an item again. */
export function summarise(item, overview) {
  const isWords = ([, value]) => !isNested(value) && !isPicture(value, overview.image_hosts);
  const entries = inReadingOrder(item, overview)
    .map(([name, value]) => [name, wordsOf(value)])
    .filter(isWords);
  if (!entries.length) return item.id;
  const [[, lead]] = entries;
  const pairs = entries.slice(0, 4).map(([name, value]) => `${name} ${value}`);
  const isAlone = typeof lead === "string" && (entries.length === 1 || /\s.+\s/.test(lead));
  const line = isProse(lead) || isAlone ? lead : pairs.join(" · ");
  return line.length > LONGEST_SUMMARY ? `${line.slice(0, LONGEST_SUMMARY)}…` : line;
}
