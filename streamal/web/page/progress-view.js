// Whether labeling helps: audited quality, spend, labels by class and the labelers' agreement.

import { timeChart } from "./charts.js";
import { describeFailure } from "./api.js";
import { breakable, byId, html, patch, setText } from "./dom.js";
import { counted, percent, rounded, whole } from "./format.js";

const NONE = "–";

const hint = (text) => html("p", { class: "hint" }, text);
const blank = (text) => html("p", { class: "blank hint" }, text);

function bar(share) {
  const element = html("span", { class: "tally-bar" });
  element.style.width = percent(share);
  return element;
}

const fill = (id, title, ...content) => patch(byId(id), [html("h2", {}, title), ...content]);

function headline(figure, words) {
  return html("p", { class: "headline" }, html("b", {}, figure), html("span", {}, words));
}

function table(headings, rows) {
  const head = html(
    "tr",
    {},
    headings.map((text) => html("th", { scope: "col" }, text)),
  );
  const body = rows.map(([name, ...cells]) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, name),
      cells.map((cell) => html("td", {}, cell)),
    ),
  );
  const element = html("table", {}, html("thead", {}, head), html("tbody", {}, body));
  return html("div", { class: "scroll" }, element);
}

const chartWidth = () =>
  byId("quality").clientWidth - 2 * parseFloat(getComputedStyle(byId("quality")).paddingLeft);

function drawQuality({ quality }, isRegression) {
  const title = isRegression ? "Audited error" : "Audited accuracy";
  const format = isRegression ? rounded : percent;
  const now = isRegression ? quality.mean_absolute_error : quality.accuracy;
  const points = quality.history;
  const most = (isRegression && Math.max(0, ...points.map((point) => point.high))) || 1;
  const chart = { title, width: chartWidth(), points, lines: ["value"], band: ["low", "high"] };
  const prior = quality.prior
    ? ` Your own model has ${format(quality.prior.value)} on the same items.`
    : "";
  fill(
    "quality",
    title,
    now
      ? headline(
          format(now.value),
          `${format(now.low)} to ${format(now.high)}, from ${counted(now.count, "audit")}`,
        )
      : headline(NONE, "no audits answered yet"),
    points.length > 1
      ? timeChart({ ...chart, most, format })
      : blank("The curve starts once 20 audit items have an answer."),
    hint(
      `Audits are items drawn at random and mixed into the queue. The band is a 95% interval.${prior}`,
    ),
  );
}

function drawSpend({ spend, timeline }) {
  const title = "Spend against budget";
  // What has been allowed so far may be from an earlier budget, or held back by a full queue.
  const basis =
    spend.examples === null
      ? `the budget is ${spend.budget}`
      : `for ${counted(spend.examples, "example")}; the budget is now ${spend.budget}`;
  const chart = { title, width: chartWidth(), points: timeline, lines: ["asked", "answered"] };
  const key = (name) =>
    html("span", { class: `key ${name}` }, `${whole(timeline.at(-1)?.[name] ?? 0)} ${name}`);
  fill(
    "spend",
    title,
    headline(whole(spend.asked), `asked of ${whole(spend.allowed)} allowed (${basis})`),
    timeline.length
      ? timeChart({ ...chart, most: Math.max(timeline.at(-1).asked, 5), format: whole })
      : blank("Nothing has been asked yet."),
    html("p", { class: "hint" }, key("asked"), key("answered")),
  );
}

function drawTallies({ tallies, labels, quality }, isRegression) {
  const most = Math.max(1, ...tallies.map((tally) => tally.labels));
  const audited = new Map(Object.entries(quality.classes));
  const measures = isRegression ? [] : ["precision", "recall"];
  const share = (estimate) => (estimate ? percent(estimate.value) : NONE);
  const rows = tallies.map(({ name, labels }) => [
    breakable(name),
    html("span", { class: "tally" }, bar(labels / most), whole(labels)),
    ...measures.map((measure) => share(audited.get(name)?.[measure])),
  ]);
  fill(
    "tallies",
    isRegression ? "Labels by value" : "Labels by class",
    rows.length
      ? table([isRegression ? "value" : "class", counted(labels, "label"), ...measures], rows)
      : blank("No labels yet."),
  );
}

function drawLabelers({ labelers }, isRegression) {
  const format = isRegression ? rounded : percent;
  const rows = labelers.map(({ name, answers, compared, agreement }) => [
    name === null ? html("span", { class: "absent" }, "no name") : breakable(name),
    whole(answers),
    whole(compared),
    agreement === null ? NONE : format(agreement),
  ]);
  fill(
    "labelers",
    "Labelers",
    rows.length
      ? table(["name", "answers", "compared", isRegression ? "distance" : "agreement"], rows)
      : blank("Nobody has answered yet."),
    hint("Answers are compared where two labelers have answered the same item."),
  );
}

export function drawProgress({ value: progress, failure }, { task }) {
  const stale = progress ? "These figures are not up to date." : "The figures could not be loaded.";
  const waiting = progress ? "" : "Working out the figures…";
  setText(byId("progress-state"), failure ? `${stale} ${describeFailure(failure)}` : waiting);
  for (const card of byId("progress-view").querySelectorAll(".card")) card.hidden = !progress;
  if (!progress) return;
  for (const draw of [drawQuality, drawSpend, drawTallies, drawLabelers]) {
    draw(progress, task === "regression");
  }
}
