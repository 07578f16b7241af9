// A lead's four questions. Each card gives a figure with what it rests on, or says why it cannot.

import { learningChart, timeChart } from "./charts.js";
import { html } from "./dom.js";
import { counted, finePercent, percent, rounded, signed, whole } from "./format.js";
import { bar, blank, headline, hint, NONE, table } from "./report-parts.js";

const DECIDERS = {
  model: "the model",
  machine: "the machine labeler",
  person: "a person",
  outcome: "an outcome",
  fallback: "the model, though unsure",
};

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}`.replace(/\.?$/, ".");
const code = (name) => html("code", {}, name);
const interval = ({ low, high }, format) => `${format(low)} to ${format(high)}`;

function qualityChart(points, title, { width, isRegression }) {
  const most = (isRegression && Math.max(...points.map((point) => point.high))) || 1;
  const format = isRegression ? rounded : percent;
  return { title, width, points, lines: ["value"], band: ["low", "high"], most, format };
}

function todayWords({ estimate, caption, graded_on: gradedOn, method }, format) {
  const items = counted(estimate.count, gradedOn.slice(0, -1));
  const basis = method === "served" ? `the latest ${items}, as the stream is changing` : items;
  const warning = gradedOn === "labels" ? ", which need not be like the stream" : "";
  return `${caption.toLowerCase()}: ${interval(estimate, format)}, from ${basis}${warning}`;
}

/** Accuracy says little of a rare class. */
function rareClass({ name, cases, reason, model: { average_precision: figure } }) {
  if (!figure) return headline(NONE, `No figure for ${name}, as ${reason}.`);
  const basis = `${interval(figure, percent)}, from ${counted(cases, "case")}`;
  return headline(percent(figure.value), `average precision for ${name}: ${basis}`);
}

export function howGood(progress, view) {
  const { evaluation, evaluating, evaluation_reason: reason, quality, pinned } = progress;
  const format = view.isRegression ? rounded : finePercent;
  const served = view.isRegression ? quality.mean_absolute_error : quality.accuracy;
  const servedWords = served
    ? `${format(served.value)} (${interval(served, format)}) on ${counted(served.count, "audit")}.`
    : `no figure, as ${quality.reason}.`;
  return [
    "How good is the model today?",
    evaluation
      ? headline(format(evaluation.estimate.value), todayWords(evaluation, format))
      : headline(NONE, evaluating ? "Being worked out…" : `No figure, as ${reason}.`),
    progress.class_of_interest && rareClass(progress.class_of_interest),
    pinned && hint("That is the model that learns. A pinned one makes the predictions."),
    quality.history.length > 1
      ? timeChart(qualityChart(quality.history, "Predictions as they were served", view))
      : blank("The curve of past predictions starts once more audits have an answer."),
    hint(
      html("b", {}, "As served, earlier models included: "),
      servedWords,
      quality.prior && ` Your own model has ${format(quality.prior.value)} on the same items.`,
      " Audits are items drawn at random and mixed into the queue. Ranges are 95% intervals.",
    ),
  ];
}

function deciders(counts) {
  const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const row = ([name, count]) => [
    DECIDERS[name] ?? name,
    html("span", { class: "tally" }, bar(count / total), finePercent(count / total)),
    whole(count),
  ];
  const made = Object.entries(counts)
    .filter(([, count]) => count)
    .sort((one, other) => other[1] - one[1]);
  return total > 0 && table(["decided by", "share", "decisions"], made.map(row));
}

export function howMuchAlone({ confidence, decisions }, { isRegression }) {
  const title = "How much does it decide alone?";
  if (!confidence) {
    const advice = ["Set ", code("max_error"), " to have the model mark what it may decide alone."];
    return [
      title,
      deciders(decisions),
      isRegression ? blank("A number is never marked confident.") : blank(...advice),
    ];
  }
  const { share, error, max_error: limit, measured_against: judge, note } = confidence;
  const basis = error && `${interval(error, finePercent)}, from ${counted(error.count, "audit")}`;
  return [
    title,
    headline(finePercent(share), "of the recent predictions are confident"),
    html("div", { class: "gauge" }, bar(share)),
    error
      ? headline(finePercent(error.value), `of those are wrong: ${basis}`)
      : headline(NONE, "Too few confident predictions have been audited to give their error."),
    deciders(decisions),
    hint(
      `The limit is ${finePercent(limit)}. `,
      judge === "machine" && "The error is measured against a machine’s answers. ",
      share < 1 && note && sentence(note),
    ),
  ];
}

export function areLabelsWorthIt({ evaluation, evaluating }, view) {
  const { curve = [], doubling_gain: gain, gain_reason: reason, labels } = evaluation ?? {};
  const format = view.isRegression ? rounded : (share) => (100 * share).toFixed(1);
  const unit = view.isRegression ? "less error" : "points";
  const waiting = evaluating ? "Being worked out…" : "Known once today’s model has been graded.";
  return [
    "Are more labels worth it?",
    gain
      ? headline(
          view.isRegression ? format(gain.value) : signed(gain.value, format),
          `${unit} expected from ${whole(labels)} more labels: ${interval(gain, format)}`,
        )
      : headline(NONE, reason ? `No figure, as ${reason}.` : waiting),
    curve.length > 1
      ? learningChart(qualityChart(curve, "Learning curve", view))
      : blank("No learning curve yet."),
    hint("The curve grades models that learned a random part of today’s labels."),
  ];
}

export function whatIsNew({ novelty, none_of_these: none }, { isAdmin, isClassification }) {
  const alert =
    novelty?.is_rising && html("p", { class: "mode" }, "A new kind of example is coming in");
  return [
    "What is new?",
    alert,
    novelty
      ? headline(
          finePercent(novelty.share),
          "of the latest examples are novel, or likely to fit no class",
        )
      : headline(NONE, "It takes more labels and examples to tell what is novel."),
    novelty &&
      headline(finePercent(novelty.emerging), "are like each other, and like no earlier ones"),
    isClassification && headline(whole(none), "answered “none of these”"),
    hint(
      isAdmin
        ? html("a", { href: "#new" }, "See them in groups")
        : "An admin can see them in groups.",
    ),
  ];
}
