// The three ways to answer. A chooser has an `element`, `reset(label)` for a new item, and
// `press(key)`, which says whether it used a key that was pressed outside a text field.

import { html, keycap } from "./dom.js";

const DIGITS = [..."1234567890"];
const MAX_MATCHES = 9;

const choice = (name, key, onclick) =>
  html(
    "button",
    { type: "button", class: "choice", "aria-label": name, "aria-keyshortcuts": key, onclick },
    key && keycap(key),
    html(
      "span",
      { dir: "auto" },
      name.split(/(?<=_)/).flatMap((part) => [part, html("wbr")]),
    ),
  );

function entryForm(caption, attributes, action, onsubmit) {
  const input = html("input", { id: "entry", autocomplete: "off", ...attributes });
  const submit = (event) => {
    event.preventDefault();
    onsubmit(input);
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

function numberField(onAnswer) {
  const attributes = { type: "number", step: "any", required: "" };
  const submit = (input) => onAnswer(input.valueAsNumber);
  const { form, input } = entryForm("Value", attributes, "Save", submit);
  return {
    element: form,
    reset(label) {
      input.value = label ?? "";
      input.focus({ preventScroll: true });
      input.select();
    },
    press(key) {
      if (/^[-.\d]$/.test(key)) input.focus();
      return false;
    },
  };
}

function buttons(classes, canAdd, onAnswer) {
  // Where the classes are digits themselves, as in a rating, each is its own key.
  const keys = classes.every((name) => DIGITS.includes(name)) ? classes : DIGITS;
  const choices = classes.map((name, place) => choice(name, keys[place], () => onAnswer(name)));
  const attributes = { required: "", pattern: ".*\\S.*", maxlength: 256 };
  const add = (input) => onAnswer(input.value.trim());
  const { form, input } = entryForm("New class", attributes, "Add", add);
  const showForm = (isShown) => {
    form.hidden = !isShown;
    opener.hidden = isShown || !canAdd;
    if (isShown) input.focus({ preventScroll: true });
  };
  const opener = choice("New class…", "N", () => showForm(true));
  opener.classList.add("add");
  return {
    element: html("div", {}, html("div", { class: "choices" }, choices, opener), form),
    reset(label) {
      choices.forEach((each, place) => each.classList.toggle("marked", classes[place] === label));
      input.value = "";
      showForm(!classes.length);
    },
    press(key) {
      const button = canAdd && key === "n" ? opener : choices[keys.indexOf(key)];
      button?.click();
      return Boolean(button);
    },
  };
}

const plain = (text) =>
  text
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();

/** The classes that hold every typed word: an exact name, then those that start so, then the rest. */
function matching(classes, typed) {
  const text = plain(typed);
  const words = text.split(" ");
  const rank = (name) => (plain(name) === text ? 0 : plain(name).startsWith(text) ? 1 : 2);
  return classes
    .filter((name) => words.every((word) => plain(name).includes(word)))
    .sort((one, other) => rank(one) - rank(other));
}

function typeAhead(classes, canAdd, onAnswer) {
  const digitsChoose = !classes.some((name) => /\d/.test(name));
  const list = html("div", { class: "choices matches", "aria-live": "polite" });
  const placeholder = `Type to search ${classes.length} classes`;
  const { form, input } = entryForm("Class", { placeholder, maxlength: 256 }, null, () =>
    list.querySelector(".marked")?.click(),
  );
  const mark = (place) =>
    [...list.children].forEach((each, at) => {
      each.classList.toggle("marked", at === place);
      if (at === place) each.scrollIntoView({ block: "nearest" });
    });
  const draw = () => {
    const typed = input.value.trim();
    const names = matching(classes, typed);
    const keyOf = (place) => (digitsChoose && place < MAX_MATCHES ? DIGITS[place] : null);
    list.replaceChildren(...names.map((name, at) => choice(name, keyOf(at), () => onAnswer(name))));
    if (canAdd && typed && plain(names[0] ?? "") !== plain(typed)) {
      list.append(choice(`Add “${typed}”`, null, () => onAnswer(typed)));
      list.lastChild.classList.add("add");
    }
    list.scrollTop = 0;
    mark(typed && names.length ? 0 : -1); // Enter alone neither guesses nor makes a class of a typo
  };
  const pressDigit = (key) => {
    const button = DIGITS.includes(key) && list.querySelector(`[aria-keyshortcuts="${key}"]`);
    if (button) button.click();
    return Boolean(button);
  };
  input.addEventListener("input", draw);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      const marked = [...list.children].indexOf(list.querySelector(".marked"));
      mark(Math.min(Math.max(marked + step, 0), list.children.length - 1));
    }
    const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (step || (isPlain && pressDigit(event.key))) event.preventDefault();
  });
  return {
    element: html("div", {}, form, list),
    reset(label) {
      input.value = label ?? "";
      draw();
      // On a phone, focus would raise the keyboard over an item that has not been read yet.
      if (!matchMedia("(pointer: coarse)").matches) input.focus({ preventScroll: true });
      input.select();
    },
    press(key) {
      if (key === "/") input.focus();
      return key === "/" || pressDigit(key);
    },
  };
}

export function buildChooser({ task, can_add_classes: canAdd }, classes, onAnswer) {
  if (task === "regression") return numberField(onAnswer);
  return (classes.length > DIGITS.length ? typeAhead : buttons)(classes, canAdd, onAnswer);
}
