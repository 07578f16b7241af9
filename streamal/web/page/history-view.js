// The labeler's earlier answers, each a button that opens it again.

import { breakable, byId, html, setText } from "./dom.js";
import { summarise } from "./fields.js";
import { spellLabel } from "./labels.js";

const rows = new WeakMap();

function newRow(entry, overview) {
  const button = html(
    "button",
    { type: "button" },
    html("b", { dir: "auto" }, breakable(spellLabel(entry.label))),
    html("span", { class: "state" }),
    html("span", { class: "summary", dir: "auto" }, summarise(entry.item, overview)),
  );
  button.disabled = !entry.item.example; // it is still to be sent, from an earlier visit
  rows.set(entry, html("li", {}, button));
  return rows.get(entry);
}

function stateOf({ pending }, isOnline) {
  if (!pending) return ["saved", "Saved"];
  return isOnline ? ["saving", "Saving…"] : ["unconfirmed", "Not confirmed"];
}

export function drawHistory(work, isOnline) {
  const { desk } = work;
  const list = byId("history");
  const drawn = desk.history.entries.map((entry) => {
    const row = rows.get(entry) ?? newRow(entry, desk.overview);
    row.firstChild.onclick = () => work.edit(entry);
    const [state, words] = stateOf(entry, isOnline);
    setText(row.querySelector(".state"), words);
    row.className = state;
    row.ariaCurrent = entry === work.editing ? "true" : null;
    return row;
  });
  // Rows that stay are left alone, so that one of them can keep the focus.
  const isSame =
    drawn.length === list.children.length && drawn.every((row, at) => row === list.children[at]);
  if (!isSame) list.replaceChildren(...drawn);
  byId("no-history").hidden = drawn.length > 0;
  byId("older").hidden = !desk.history.hasOlder;
}

/** Move the focus through the history; from outside it, to its first row. */
export function stepThroughHistory(step) {
  const buttons = [...byId("history").querySelectorAll("button")];
  const place = buttons.indexOf(document.activeElement);
  buttons[place < 0 ? 0 : place + step]?.focus();
}
