// What the ways to answer share. Each of them gives a chooser, which has:
//   element               what is shown
//   field                 the text field that typing goes to, whose form may be hidden till then
//   draft                 the classes that have been chosen and not yet saved, if any
//   reset(label, offer, draft)
//                         starts on an item, with the answer to change or one that is offered:
//                         the model's guess or a label under review, as {prediction, likeliest}
//   press(key)            takes a key that is not text, and says whether it was used

import { breakable, html, keycap } from "./dom.js";

export const DIGITS = [..."1234567890"];

export const choice = (name, key, onclick) =>
  html(
    "button",
    { type: "button", class: "choice", "aria-label": name, "aria-keyshortcuts": key, onclick },
    key && keycap(key),
    html("span", { dir: "auto" }, breakable(name)),
  );

export function entryForm(caption, attributes, action, onsubmit) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const input = html("input", { id: "entry", maxlength: 256, ...plain, ...attributes });
  const submit = (event) => {
    event.preventDefault();
    onsubmit(input.value.trim());
  };
  const form = html(
    "form",
    { class: "entry", onsubmit: submit },
    html("label", { for: "entry" }, caption),
    input,
    action && html("button", { class: "primary" }, action, keycap("↵")),
  );
  return { form, input };
}

/** On a phone, focus would raise the keyboard over an item that has not been read yet. */
export function focusUnlessTouch(input) {
  if (matchMedia("(pointer: coarse)").matches) return;
  input.focus({ preventScroll: true });
  input.select();
}
