// Answering with several classes, or none. Another chooser finds each, and Enter saves them all.

import { html, keycap } from "./dom.js";
import { asSpelledIn, NO_CLASS } from "./labels.js";

export function severalChooser(buildFinder, onAnswer) {
  const finder = buildFinder(pick);
  const summary = html("p", { class: "chosen", role: "status" });
  const none = html(
    "button",
    { type: "button", onclick: () => onAnswer([]) },
    NO_CLASS,
    keycap("-"),
  );
  const save = html("button", { type: "button", class: "primary", onclick }, "Save", keycap("↵"));
  const element = html(
    "div",
    { class: "several", oninput: draw },
    html("div", { class: "finder" }, finder.element),
    html("div", { class: "conclusion" }, summary, none, save),
  );
  let chosen, guessed, offer, offered;
  let isChanged = false;

  /** A class that is highlighted looks chosen, so it is saved too. */
  function onclick() {
    if (finder.marked !== undefined) chosen.add(finder.marked);
    onAnswer([...chosen].sort());
  }

  function draw() {
    for (const choice of element.querySelectorAll(".choice:not(.add)")) {
      choice.ariaPressed = String(chosen.has(choice.ariaLabel));
    }
    const chip = (name) => {
      const attributes = { class: "chip", "aria-label": `Take off ${name}`, dir: "auto" };
      return html("button", { type: "button", onclick: () => pick(name), ...attributes }, name);
    };
    summary.replaceChildren(...[...chosen].map(chip));
    // A second Enter must not say of the next item that it has no class.
    save.disabled = !chosen.size && finder.marked === undefined && offered?.length !== 0;
  }

  /** Whoever types a class that only the model had chosen wants it, and has not seen that. */
  function pick(spelled, isEntered) {
    const isListed = [...element.querySelectorAll(".choice")].some((c) => c.ariaLabel === spelled);
    const name = isListed ? spelled : asSpelledIn([...chosen], spelled);
    if ((guessed.delete(name) && isEntered) || !chosen.delete(name)) chosen.add(name);
    isChanged = true;
    if (finder.field.value || finder.marked !== undefined) finder.reset(null, offer);
    draw();
  }

  function buttonFor(key) {
    if (finder.field.value) return null;
    if (key === "Enter") return !element.querySelector(".marked") && save;
    return key === "-" && none;
  }

  return {
    element,
    field: finder.field,
    get draft() {
      return isChanged ? [...chosen] : null;
    },
    reset(label, newOffer, draft) {
      [offer, offered, isChanged] = [newOffer, label ?? newOffer?.prediction, Boolean(draft)];
      chosen = new Set(draft ?? [offered ?? []].flat());
      guessed = new Set(label || draft ? [] : chosen);
      finder.reset(null, offer);
      draw();
    },
    press(key) {
      if (key === "Escape" && !finder.field.value) chosen = new Set([offered ?? []].flat());
      const button = buttonFor(key);
      if (button) button.click();
      const isUsed = Boolean(button) || finder.press(key);
      draw();
      return isUsed;
    },
  };
}
