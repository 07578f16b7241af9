// Groups of like examples that no class fits, or that are unlike all labelled ones.

import { html } from "./dom.js";
import { exampleRow, idsOf, label, queue } from "./explore-parts.js";
import { counted, whole } from "./format.js";
import { blank, button, hint } from "./report-parts.js";

function groupCard({ count, none_of_these: none, notes, ids, examples }, desk) {
  const rows = examples.map((each) => exampleRow(each, desk, true));
  const list = html("ul", { class: "examples" }, rows);
  const picked = () => {
    const leftOut = new Set(idsOf(list, ":not(:checked)"));
    return ids.filter((id) => !leftOut.has(id));
  };
  const labelButton = button("", () => label(picked(), desk), { class: "primary" });
  const queueButton = button("Queue for labelers", () => queue(picked(), desk));
  list.onchange = () => {
    labelButton.textContent = `Label ${whole(picked().length)}…`;
    labelButton.disabled = queueButton.disabled = !picked().length;
  };
  list.onchange();
  const chip = (note) => html("q", { class: "chip", dir: "auto" }, note);
  const unseen = count - examples.length;
  return html(
    "section",
    { class: "card group-card" },
    html("h2", {}, counted(count, "example")),
    hint(none ? `${whole(none)} answered “none of these”` : "Unlike the labelled examples"),
    notes.length > 0 && html("div", { class: "chips" }, notes.map(chip)),
    list,
    html(
      "div",
      { class: "actions" },
      hint(unseen > 0 && `and ${whole(unseen)} more`),
      queueButton,
      labelButton,
    ),
  );
}

export function drawGroups(groups, desk) {
  if (groups.length) return groups.map((group) => groupCard(group, desk));
  return [
    blank(
      "Nothing new. Examples appear here when a labeler answers “none of these”, ",
      "or when they are unlike all that are labelled.",
    ),
  ];
}
