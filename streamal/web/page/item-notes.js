// What is said beside an item, or in its place.

import { describeFailure } from "./api.js";
import { breakable, html, keycap } from "./dom.js";
import { counted, percent, rounded } from "./format.js";
import { isSameLabel, spellLabel } from "./labels.js";

const bold = (text) => html("b", { dir: "auto" }, breakable(text));

export function drawGuess(guess) {
  if (!guess) return [];
  const { prediction, probability, interval } = guess;
  const caption = html("span", { class: "caption" }, "Model’s guess");
  if (typeof prediction === "number") {
    const range = interval ? `(${interval.map(rounded).join(" to ")})` : "";
    return [caption, bold(rounded(prediction)), html("span", {}, range)];
  }
  const chance = html("span", {}, probability ? percent(probability) : "");
  return [caption, html("b", { dir: "auto" }, spellLabel(prediction)), chance, keycap("↵")];
}

/** The label under review, then whatever else a labeler or the model has said. */
export function drawDoubt(doubt) {
  if (!doubt) return [];
  const { label, suggestion, answers } = doubt;
  const namesFor = (given) =>
    answers
      .filter((each) => isSameLabel(each.label, given))
      .map((each) => each.labeler ?? "no name");
  const part = (caption, value, names) =>
    html("p", {}, `${caption} `, bold(value), names.length > 0 && ` by ${names.join(", ")}`);
  const isEstimate = typeof suggestion === "number" && !namesFor(suggestion).length;
  const suggested = isEstimate ? Number(suggestion.toPrecision(4)) : suggestion;
  const others = answers.filter(
    (each) => ![label, suggestion].some((one) => isSameLabel(one, each.label)),
  );
  return [
    part("Labelled", spellLabel(label), namesFor(label)),
    part("Suggested", spellLabel(suggested), namesFor(suggestion)),
    ...others.map((each) => part("Also", spellLabel(each.label), [each.labeler ?? "no name"])),
  ];
}

export function lossWords({ cause, labeler }, ownName) {
  if (cause === "erased") return "This item has been erased.";
  if (cause === "withdrawn") return "Your answer to this item has been taken back.";
  const done = { held: "taken", answered: "answered", reviewed: "just reviewed" }[cause];
  if (labeler === ownName) return `You have ${done} this item on another page.`;
  return `${labeler ?? "Someone else"} has ${done} this item.`;
}

function emptyReviewWords({ failure, count, skipped }) {
  if (failure)
    return ["The labels could not be checked", `${describeFailure(failure)} Trying again…`];
  if (count !== 0)
    return ["Checking the labels…", "With many labels, this can take a few minutes."];
  return skipped.length
    ? ["That was the last one", `You have skipped ${counted(skipped.length, "label")}.`]
    : ["Nothing to review", "Labels appear here when the model or another labeler disagrees."];
}

/** A title and a sentence for a list with no item in hand. */
export function emptyWords(work, isOnline) {
  const { desk, skipped } = work;
  if (!isOnline) return ["No more items in hand", "More will come when the service is back."];
  if (work === desk.review) return emptyReviewWords(work);
  if (!desk.overview.open) {
    return ["Nothing to label", "New items appear here as the model asks for them."];
  }
  const why = skipped.length ? "you have skipped, or others are labeling" : "others are labeling";
  return ["Nothing for you right now", `The items that wait are ones that ${why}.`];
}
