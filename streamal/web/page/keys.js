// The keyboard.

import { byId } from "./dom.js";
import { stepThroughHistory } from "./history-view.js";

function escape(desk) {
  if (desk.editing) desk.edit(null);
  else byId("item").focus();
}

function actionFor(event, desk, view) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const field = event.target.closest("input");
  const isTyping = field && (field.value || field.validity.badInput);
  if (event.ctrlKey || event.metaKey) return key === "z" && !isTyping && (() => desk.undo());
  if (key === "Escape") return () => escape(desk);
  if (event.target.closest("#history")) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[key];
    return step && (() => stepThroughHistory(step));
  }
  const pages = { PageDown: 0.8, PageUp: -0.8 }[key];
  if (pages) return () => byId("item").scrollBy(0, pages * byId("item").clientHeight);
  // A key held down must not run through items that nobody has read.
  if (event.repeat || isTyping) return null;
  if (key === "ArrowLeft") return () => desk.undo();
  if (key === "ArrowRight") return () => desk.skip();
  if (field && field.type !== "number") return null;
  if (key === "u") return () => desk.undo();
  if (key === "s") return () => desk.skip();
  if (key === "h") return () => stepThroughHistory(0);
  return !field && desk.item && view.chooser.press(key) && (() => {});
}

export function listenForKeys(desk, view) {
  document.addEventListener("keydown", (event) => {
    const isElsewhere = byId("label-view").hidden || byId("account-dialog").open;
    if (isElsewhere || event.altKey || event.defaultPrevented) return;
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    const action = actionFor(event, desk, view);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
