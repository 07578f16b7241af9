// How the work is going: a lead's questions, then spend, labels by class and the labelers.

import { timeChart } from "./charts.js";
import { breakable, byId, html, patch, setText } from "./dom.js";
import { counted, percent, rounded, whole } from "./format.js";
import { NONE_OF_THESE } from "./labels.js";
import { areLabelsWorthIt, howGood, howMuchAlone, whatIsNew } from "./question-cards.js";
import { bar, blank, headline, hint, NONE, stateWords, table } from "./report-parts.js";

function spendCard({ spend, timeline }, { width }) {
  const title = "Spend against budget";
  // What has been allowed so far may be from an earlier budget, or held back by a full queue.
  const basis =
    spend.examples === null
      ? `by a budget of ${spend.budget}`
      : `for ${counted(spend.examples, "example")}. The budget is now ${spend.budget}.`;
  const chart = { title, width, points: timeline, lines: ["asked", "answered"] };
  const key = (name) =>
    html("span", { class: `key ${name}` }, `${whole(timeline.at(-1)?.[name] ?? 0)} ${name}`);
  return [
    title,
    headline(whole(spend.asked), `asked of ${whole(spend.allowed)} allowed ${basis}`),
    timeline.length
      ? timeChart({ ...chart, most: Math.max(timeline.at(-1).asked, 5), format: whole })
      : blank("Nothing has been asked yet."),
    hint(
      key("asked"),
      key("answered"),
      html("br"),
      "The last 30 days, with the items that were queued by hand.",
    ),
  ];
}

function talliesCard({ tallies, labels, quality }, { isRegression }) {
  const most = Math.max(1, ...tallies.map((tally) => tally.labels));
  const audited = new Map(Object.entries(quality.classes));
  const measures = isRegression ? [] : ["precision", "recall"];
  audited.delete(NONE_OF_THESE); // it is never predicted
  const share = (estimate) => (estimate ? percent(estimate.value) : NONE);
  const rows = tallies.map(({ name, labels }) => [
    breakable(name),
    html("span", { class: "tally" }, bar(labels / most), whole(labels)),
    ...measures.map((measure) => share(audited.get(name)?.[measure])),
  ]);
  return [
    isRegression ? "Labels by value" : "Labels by class",
    rows.length
      ? table([isRegression ? "value" : "class", counted(labels, "label"), ...measures], rows)
      : blank("No labels yet."),
    !isRegression && hint("Precision and recall are those of the audits, as they were served."),
  ];
}

function labelersCard({ labelers }, { isRegression }) {
  const format = isRegression ? rounded : percent;
  const rows = labelers.map(({ name, answers, compared, agreement }) => [
    name === null ? html("span", { class: "absent" }, "no name") : breakable(name),
    whole(answers),
    whole(compared),
    agreement === null ? NONE : format(agreement),
  ]);
  return [
    "Labelers",
    rows.length
      ? table(["name", "answers", "compared", isRegression ? "distance" : "agreement"], rows)
      : blank("Nobody has answered yet."),
    hint("People’s answers are compared on the items that were drawn for a second opinion."),
  ];
}

/** By its element's id, what gives each card's title and parts. */
const CARDS = {
  quality: howGood,
  deciding: howMuchAlone,
  curve: areLabelsWorthIt,
  novelty: whatIsNew,
  spend: spendCard,
  tallies: talliesCard,
  labelers: labelersCard,
};

export function drawProgress(report, { task, is_admin: isAdmin }) {
  setText(byId("progress-state"), stateWords(report, "figures"));
  for (const id in CARDS) byId(id).hidden = !report.value;
  if (!report.value) return;
  const first = byId("quality");
  const width = first.clientWidth - 2 * parseFloat(getComputedStyle(first).paddingLeft);
  const [isRegression, isClassification] = [task === "regression", task === "classification"];
  for (const [id, card] of Object.entries(CARDS)) {
    const [title, ...parts] = card(report.value, {
      width,
      isRegression,
      isClassification,
      isAdmin,
    });
    patch(byId(id), [html("h2", {}, title), ...parts.filter(Boolean)]);
  }
}
