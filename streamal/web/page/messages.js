// Text as people wrote it: a chat as a conversation, and a mail without its markup and thread.

import { withLinks } from "./addresses.js";
import { html } from "./dom.js";

const SAID = [
  "content",
  "text",
  "message",
  "body",
  "utterance",
  "parts",
  "value",
  "msg",
  "comment",
];
const SPEAKER = ["role", "speaker", "from", "sender", "author", "user", "name"];

/** A field whose text the service has worked out. It stands where the field's value stood. */
export class Mail {
  constructor(source, { text, quoted }) {
    Object.assign(this, { source, text, quoted });
  }
}

function replaced(value, [key, ...path], replace) {
  if (key === undefined) return replace(value);
  const inner = replaced(value[key], path, replace);
  return Array.isArray(value) ? value.with(key, inner) : { ...value, [key]: inner };
}

export const withMails = ({ example, texts = [] }) =>
  texts.reduce((all, each) => replaced(all, each.path, (text) => new Mail(text, each)), example);

/** Its content is only drawn when it is opened, as it may be large. */
export function fold(caption, draw) {
  const details = html("details", {}, html("summary", {}, caption));
  details.addEventListener("toggle", () => details.append(draw()), { once: true });
  return details;
}

export function drawMail({ source, text, quoted }) {
  const part = (caption, words) => fold(caption, () => html("p", { class: "quoted" }, words));
  return [...withLinks(text), quoted && part("Earlier messages", quoted), part("Source", source)];
}

const keyOf = (message, names) =>
  names
    .map((name) => Object.keys(message).find((key) => key.toLowerCase() === name))
    .find((key) => key !== undefined && message[key] !== null);

const isObject = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;

/** A list of objects in which somebody says something. */
export function isChat(value) {
  if (!Array.isArray(value) || !value.length || !value.every(isObject)) return false;
  const isSaid = (each) => keyOf(each, SAID) && typeof each[keyOf(each, SAID)] !== "number";
  // A `name` with a `value` is a table's row.
  const hasSpeaker = (each) =>
    keyOf(each, SPEAKER.slice(0, keyOf(each, ["value"]) ? -1 : undefined));
  return value.every(hasSpeaker) && value.some(isSaid);
}

/** Who speaks, the parts of what they say, and the message's other fields. */
export function readMessage(message) {
  const [who, what] = [keyOf(message, SPEAKER), keyOf(message, SAID)];
  const isText = (part) => isObject(part) && "text" in part && Object.keys(part).length <= 2;
  const parts = [message[what] ?? []].flat().map((part) => (isText(part) ? part.text : part));
  const isPlain = typeof message[who] !== "object";
  const isOther = ([key, value]) => key !== what && !(key === who && isPlain) && value !== null;
  const named = isPlain ? message[who] : Object.values(message[who]).find((each) => each?.trim);
  return { speaker: String(named ?? ""), parts, others: Object.entries(message).filter(isOther) };
}
