// Adding, renaming, merging and splitting classes, and undoing that.

import { breakable, html } from "./dom.js";
import { whole } from "./format.js";
import { prompt } from "./prompt.js";
import { blank, button, hint, table } from "./report-parts.js";
import { searchClass } from "./search-view.js";

const QUIET = { class: "quiet" };

function spellChange({ action, name, to }) {
  return {
    add: `Added “${name}”`,
    rename: `Renamed “${name}” to “${to}”`,
    merge: `Merged “${name}” into “${to}”`,
    split: `Split “${to}” off from “${name}”`,
  }[action];
}

const change = (body, { explore }) => explore.act("classes", body, () => `${spellChange(body)}.`);

function classRow({ name, labels }, others, desk) {
  const rename = () =>
    prompt({
      title: `Rename “${name}”`,
      text: "Its labels follow, and answers under the old name still count. Predictions change too.",
      field: { label: "New name", value: name },
      action: "Rename",
      submit: (to) => change({ action: "rename", name, to }, desk),
    });
  const merge = () =>
    prompt({
      title: `Merge “${name}”`,
      text: "Its labels will count for the other class, and it will no longer be predicted.",
      field: { label: "Into the class", suggestions: others },
      action: "Merge",
      submit: (to) => change({ action: "merge", name, to }, desk),
    });
  const actions = [
    button("Rename", rename, QUIET),
    others.length > 0 && button("Merge", merge, QUIET),
    labels > 0 && button("Split", () => searchClass(name, desk), QUIET),
  ];
  return [breakable(name), whole(labels), html("span", { class: "row-actions" }, actions)];
}

function changeRow(each, { explore }) {
  const consequences = {
    rename: "The old name comes back, also for labels that were given since.",
    merge: "Each label goes back to the class that it was given as.",
  };
  const undo = () =>
    prompt({
      title: `Undo: ${spellChange(each)}`,
      text: consequences[each.action] ?? "Its examples get back the labels that they had before.",
      action: "Undo",
      submit: () => explore.act("classes/undo", { id: each.id }, () => "The change is undone."),
    });
  const when = new Date(each.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return html(
    "li",
    { class: each.is_undone ? "is-undone" : null },
    html("div", {}, html("p", {}, spellChange(each)), hint(when, each.by && ` by ${each.by}`)),
    each.is_undone ? hint("Undone") : button("Undo", undo),
  );
}

export function drawClasses({ classes, changes }, desk) {
  const add = () =>
    prompt({
      title: "Add a class",
      text: "Labelers can choose it at once.",
      field: { label: "Name" },
      action: "Add",
      submit: (name) => change({ action: "add", name }, desk),
    });
  const names = classes.map(({ name }) => name);
  const othersOf = ({ name }) => names.filter((other) => other !== name);
  const rows = classes.map((each) => classRow(each, othersOf(each), desk));
  const changeRows = changes.toReversed().map((each) => changeRow(each, desk));
  const adder = !desk.overview.can_add_classes && button("Add a class", add);
  return [
    html(
      "section",
      { class: "card" },
      html("div", { class: "actions" }, html("h2", {}, "Classes"), adder),
      rows.length ? table(["class", "labels", ""], rows) : blank("No classes yet."),
      hint("To split a class, pick some of its examples and label them with a new name."),
    ),
    html(
      "section",
      { class: "card" },
      html("h2", {}, "Changes"),
      changes.length
        ? html("ul", { class: "changes" }, changeRows)
        : blank("Changes reach every replica with no restart, and can be undone here."),
    ),
  ];
}
