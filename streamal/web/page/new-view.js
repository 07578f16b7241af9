// Groups of like examples that no class fits, or that are unlike all labelled ones.

import { html } from "./dom.js";
import { pickList } from "./explore-parts.js";
import { counted, whole } from "./format.js";
import { blank, hint } from "./report-parts.js";

const SHOWN_NOTES = 8;

function groupCard({ count, none_of_these: none, notes, ids, examples }, desk) {
  const shown = new Set(examples.map(({ id }) => id));
  const unseen = ids.filter((id) => !shown.has(id));
  const chip = (note) => html("q", { class: "chip", dir: "auto" }, note);
  return html(
    "section",
    { class: "card group-card" },
    html("h2", {}, counted(count, "example")),
    hint(none ? `${whole(none)} answered “none of these”` : "Unlike the labelled examples"),
    notes.length > 0 && html("div", { class: "chips" }, notes.slice(0, SHOWN_NOTES).map(chip)),
    pickList(examples, desk, { total: whole(count), arePicked: true, unseen }),
    unseen.length > 0 && hint(`And ${whole(unseen.length)} more, which are less typical.`),
  );
}

export function drawGroups(groups, desk) {
  if (groups.length) return groups.map((group) => groupCard(group, desk));
  const answered = desk.overview.task === "regression" ? "" : ", or if no class fits them";
  return [
    blank(`Nothing new. Examples appear here if they are unlike the labelled ones${answered}.`),
  ];
}
