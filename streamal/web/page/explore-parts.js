// Lists of examples to pick from, and what an admin can do with the picked ones.

import { breakable, html } from "./dom.js";
import { explain } from "./explain-view.js";
import { drawExample, summarise } from "./fields.js";
import { counted, whole } from "./format.js";
import { asSpelledIn, NONE_OF_THESE, spellLabel } from "./labels.js";
import { readNumber } from "./numbers.js";
import { prompt } from "./prompt.js";
import { button } from "./report-parts.js";

const tag = (kind, caption, label) =>
  label != null &&
  html("span", { class: `tag ${kind}`, dir: "auto" }, caption, breakable(spellLabel(label)));

/** One line with a tick box, which opens to the whole example. */
function exampleRow(hit, desk, isTicked) {
  const { id, label, prediction, note } = hit;
  const text = summarise(hit, desk.overview);
  const box = html("input", { type: "checkbox", value: id, "aria-label": text });
  box.checked = isTicked;
  const summary = html(
    "summary",
    {},
    html("span", { class: "line", dir: "auto" }, text),
    note && html("q", { dir: "auto" }, note),
    tag("label", "", label) || tag("predicted", "predicted ", prediction),
  );
  const details = html("details", {}, summary);
  const why = button("Why this prediction?", () => explain(hit, desk), { class: "quiet" });
  const foot = html("p", { class: "foot" }, html("span", { class: "item-id" }, id), why);
  const fill = () => details.append(drawExample(hit, desk.overview), foot);
  details.addEventListener("toggle", fill, { once: true });
  return html("li", {}, box, details);
}

function queue(ids, { explore }) {
  const describe = ({ queued }) =>
    `Queued ${counted(queued, "example")}.` +
    (queued < ids.length ? " The others are labelled or waiting, or the queue is full." : "");
  prompt({
    title: `Queue ${counted(ids.length, "example")}`,
    text: "Labelers will be asked about them, on top of the budget.",
    action: "Queue",
    submit: () => explore.act("search/queue", { ids }, describe),
  });
}

function readLabel(typed, { task, classes }) {
  if (task === "classification") return asSpelledIn([...classes, NONE_OF_THESE], typed);
  if (task === "multilabel") {
    const names = classes.includes(typed) ? [typed] : typed.split(",");
    return [...new Set(names.map((name) => asSpelledIn(classes, name.trim())))];
  }
  const { value, problem } = readNumber(typed);
  if (problem) throw new RangeError(problem);
  return value;
}

/** A name that is no class yet adds one. With `parent`, the new class is split off from that. */
function label(ids, { explore, overview }, parent) {
  const { task, classes } = overview;
  const isNew = (typed) =>
    task !== "regression" &&
    Boolean(typed) &&
    !(task === "multilabel" && typed.includes(",")) &&
    ![...classes, NONE_OF_THESE].includes(asSpelledIn([...classes, NONE_OF_THESE], typed));
  const labelled = (count) =>
    `labelled ${counted(count, "example")}.` +
    (count < ids.length ? " Open audit items, outcomes and lost examples were left out." : "");
  const submit = (typed) => {
    if (!isNew(typed)) {
      const body = { ids, label: readLabel(typed, overview) };
      return explore.act(
        "search/label",
        body,
        ({ accepted, overruled = 0, forgotten = 0, refused }) => {
          if (!accepted) throw new RangeError(refused[0].message);
          return `You have ${labelled(accepted - overruled - forgotten)}`;
        },
      );
    }
    const change = parent
      ? { action: "split", name: parent, to: typed }
      : { action: "add", name: typed };
    const describe = (reply) =>
      `Added “${typed}” and ${labelled(reply.labelled)} You can undo that under Classes.`;
    return explore.act("classes", { ...change, ids }, describe);
  };
  const captions = {
    classification: "An existing class, or a new one",
    multilabel: "A new class, or existing ones with commas between",
    regression: "Value",
  };
  const adding = parent ? `Split off from ${parent}` : "Add the class and label";
  prompt({
    title: `Label ${counted(ids.length, "example")}`,
    text: "This replaces labels that they have. They count as picked by hand, not as a sample.",
    field: { label: captions[task], suggestions: classes },
    action: (typed) => (isNew(typed) ? adding : "Label"),
    submit,
  });
}

/**
 * A bar with the actions, and the `hits` to pick from. The ids of `unseen` examples go with the
 * picked ones, until the tick for all is taken off. `total` says how many there are.
 */
export function pickList(hits, desk, { total, arePicked = false, unseen = [], parent }) {
  const rows = hits.map((hit) => exampleRow(hit, desk, arePicked));
  const list = html("ul", { class: "examples" }, rows);
  const all = html("input", { type: "checkbox", "aria-label": "Pick all" });
  const words = html("span");
  let further = arePicked ? unseen : [];
  const picked = () =>
    [...list.querySelectorAll("input:checked")].map((box) => box.value).concat(further);
  const actions = [
    button("Queue", () => queue(picked(), desk)),
    button("Label…", () => label(picked(), desk, parent), { class: "primary" }),
  ];
  list.onchange = () => {
    const count = picked().length;
    words.textContent = `${whole(count)} of ${total}`;
    all.checked = count === hits.length + unseen.length;
    for (const each of actions) each.disabled = !count;
  };
  all.onchange = () => {
    for (const box of list.querySelectorAll("input")) box.checked = all.checked;
    further = all.checked ? unseen : [];
    list.onchange();
  };
  list.onchange();
  return [html("div", { class: "actions picking" }, html("label", {}, all, words), actions), list];
}
