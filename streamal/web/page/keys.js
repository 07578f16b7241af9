// The keyboard. Letters only ever type, since any of them may begin a class's name.

import { byId } from "./dom.js";
import { stepThroughHistory } from "./history-view.js";

const DONE = () => {};

function escape({ work, chooser }) {
  if (work.editing) return work.edit(null);
  // Leaving the history must not clear what has been chosen for the item.
  if (!document.activeElement.closest("#history")) chooser.press("Escape");
  if (!chooser.field.checkVisibility() || document.activeElement !== chooser.field) {
    byId("item").focus();
  }
}

function altAction({ code }, { work, chooser }) {
  if (code === "KeyH") return () => stepThroughHistory(0);
  return work.canAnswer && chooser.press(`Alt+${code.replace("Digit", "")}`) && DONE;
}

/** All text is the answer's, wherever the focus has gone. */
function answeringAction(key, event, { work, chooser }) {
  if (!work.canAnswer) return null;
  if (chooser.press(key)) return DONE;
  const { field } = chooser;
  const isSign = work.desk.overview.classes.some((name) => name.startsWith("-"));
  if (key === "-" && !field.value && !isSign && !byId("none-of-these").hidden) {
    return () => byId("none-of-these").click();
  }
  const isText = [...key].length === 1 || key === "Dead" || key === "Process";
  const isEdit = key === "Backspace" || key === " " ? Boolean(field.value) : isText;
  if (!isEdit || event.target === field) return null;
  field.form.hidden = false;
  field.focus({ preventScroll: true });
  return key === "/" && !field.value && DONE;
}

/** What a key does: a function, or nothing if it is left to the browser. */
function actionFor(event, view) {
  const { work, chooser } = view;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isTyping = work.canAnswer && chooser.field.value;
  if (event.altKey) return !event.ctrlKey && !event.repeat && altAction(event, view);
  if (event.ctrlKey || event.metaKey) {
    return key === "z" && !event.shiftKey && !event.repeat && !isTyping && (() => work.undo());
  }
  if (key === "Escape") return () => escape(view);
  if (event.target.closest("#history")) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    return step && (() => stepThroughHistory(step));
  }
  const pages = { PageDown: 0.8, PageUp: -0.8 }[key];
  if (pages) return () => byId("item").scrollBy(0, pages * byId("item").clientHeight);
  // A key held down must not run through items that nobody has read.
  if (event.repeat && key !== "ArrowDown" && key !== "ArrowUp") return key === "Enter" && DONE;
  if (key === "ArrowLeft") return !isTyping && (() => work.undo());
  if (key === "ArrowRight") return !isTyping && (() => work.skip());
  if (event.target.closest("button, a, summary") && (key === "Enter" || key === " ")) return null;
  if (key === "Enter" && work.loss) return () => work.skip();
  return answeringAction(key, event, view);
}

export function listenForKeys(currentView) {
  document.addEventListener("keydown", (event) => {
    const isElsewhere = byId("label-view").hidden || document.querySelector("dialog[open]");
    if (isElsewhere || event.isComposing) return;
    const action = actionFor(event, currentView());
    if (!action) return;
    event.preventDefault();
    action();
  });
}
