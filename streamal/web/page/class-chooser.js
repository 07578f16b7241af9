// Answering with a class: by a click, by its key, or by typing its name.
// A few classes are buttons that keep their places. Of many, the likeliest are listed first.

import { choice, DIGITS, entryForm, focusUnlessTouch } from "./chooser-parts.js";
import { isSameName, matching } from "./class-search.js";
import { html } from "./dom.js";
import { asSpelledIn, NONE_OF_THESE } from "./labels.js";

/** `onPick(name, isEntered)` is told whether the class was typed and then taken by Enter. */
export function classChooser(classes, keys, overview, onPick) {
  const { can_add_classes: canAdd, show_guess: showsGuess } = overview;
  const areFew = keys.areFew(classes);
  // A digit alone is a key only where it cannot be the start of a name.
  const areDigitsKeys = areFew
    ? classes.every((name) => !/^\d/.test(name) || keys.digitOf(name) === name)
    : !canAdd && !classes.some((name) => /\d/.test(name));
  const isPlusKey = canAdd && !classes.some((name) => name.startsWith("+"));
  const list = html("div", { class: areFew ? "choices" : "choices matches" });
  const noMatch = html("p", { class: "hint no-match", role: "status" });
  const placeholder = areFew ? null : `Type to search ${classes.length} classes`;
  const { form, input } = entryForm("Class", { placeholder }, "Add", () => press("Enter"));
  let likeliest = [];
  let names = [];
  let offered;
  let marked = -1;
  let isAdding = false;

  function mark(place) {
    list.children[marked]?.classList.remove("marked");
    marked = place;
    list.children[marked]?.classList.add("marked");
    if (!areFew) list.children[marked]?.scrollIntoView({ block: "nearest" });
  }

  function keyOf(name, place, typed) {
    const isRanked = !areFew && (Boolean(typed) || likeliest.length > 0);
    // Where digits mostly pick the likeliest, habit must not pick from a list in no such order.
    const digit = isRanked ? DIGITS[place] : (areFew || !showsGuess) && keys.digitOf(name);
    if (!digit) return null;
    const isAlone = areDigitsKeys && (areFew || isRanked) && !input.value && !isAdding;
    return isAlone ? digit : `Alt+${digit}`;
  }

  function adder(typed) {
    if (!canAdd || isAdding || (typed ? isSameName(names[0] ?? "", typed) : !areFew)) return [];
    const button = typed
      ? choice(`Add “${typed}”`, null, () => onPick(asSpelledIn(classes, typed)))
      : choice("New class…", "+", startAdding);
    button.classList.add("add");
    return [button];
  }

  function draw() {
    const typed = input.value.trim();
    names = matching([...new Set([...likeliest, ...classes])], typed);
    const button = (name, place) => choice(name, keyOf(name, place, typed), () => onPick(name));
    list.replaceChildren(...names.map(button), ...adder(typed));
    noMatch.textContent = list.children.length || isAdding ? "" : `No class matches “${typed}”.`;
    list.scrollTop = 0;
    const meant = typed ? names[0] : offered;
    mark(isAdding ? -1 : names.indexOf(meant)); // Enter alone never makes a class of a typo
  }

  function restart(shouldAdd = !classes.length, text = "") {
    isAdding = shouldAdd;
    input.value = text;
    form.hidden = areFew && !isAdding;
    form.querySelector("label").textContent = isAdding ? "New class" : "Class";
    form.querySelector("button").hidden = !isAdding;
    draw();
  }

  function startAdding() {
    restart(true);
    input.focus({ preventScroll: true });
  }

  function enter() {
    const typed = input.value.trim();
    if (names[marked] !== undefined) onPick(names[marked], Boolean(typed));
    else if (marked >= 0) list.children[marked].click();
    else if (!typed && offered === NONE_OF_THESE)
      onPick(offered); // as under review
    else if (isAdding && typed) onPick(asSpelledIn(classes, typed), true);
  }

  function press(key) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (key === "Escape") restart();
    else if (key === "Enter") enter();
    else if (key === "+" && isPlusKey && !isAdding && !input.value) startAdding();
    else if (step && !form.hidden) {
      mark(Math.min(Math.max(marked + step, 0), list.children.length - 1));
    } else {
      const button = [...list.children].find((each) => each.ariaKeyShortcuts === key);
      button?.click();
      return Boolean(button);
    }
    return true;
  }

  input.addEventListener("input", draw);
  return {
    element: html("div", { class: areFew ? "search few" : "search" }, form, noMatch, list),
    field: input,
    /** The class that Enter would take. */
    get marked() {
      return names[marked];
    },
    reset(label, offer) {
      offered = label ?? offer?.prediction;
      likeliest = (!areFew && offer?.likeliest.filter((name) => classes.includes(name))) || [];
      restart(undefined, (!areFew && classes.includes(label) && label) || "");
      if (!form.hidden) focusUnlessTouch(input);
    },
    press,
  };
}
