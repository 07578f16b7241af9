// The card with the current item and its answers.

import { buildChooser } from "./choosers.js";
import { byId, html } from "./dom.js";
import { drawExample } from "./fields.js";
import { counted, percent, rounded } from "./format.js";

function drawGuess(guess) {
  if (!guess) return [];
  const { prediction, probability, interval } = guess;
  const value = typeof prediction === "number" ? rounded(prediction) : prediction;
  const doubt = interval?.map(rounded).join(" to ") ?? (probability && percent(probability));
  return [
    "Model’s guess",
    html("b", { dir: "auto" }, value),
    interval ? `(${doubt})` : doubt || "",
  ];
}

/** A line that starts with a class's name and a colon has that name in bold. */
function drawGuidelines({ guidelines, classes }) {
  const lines = guidelines.split(/^/m).flatMap((line) => {
    const name = classes.find((each) => line.startsWith(`${each}:`));
    return name ? [html("b", {}, name), line.slice(name.length)] : [line];
  });
  byId("guidelines").replaceChildren(...lines);
}

function emptyWords({ overview, skipped }, isOnline) {
  if (!isOnline) return ["No more items in hand", "More will come when the service is back."];
  if (!overview.open)
    return ["Nothing to label", "New items appear here as the model asks for them."];
  const why = skipped.length ? "you have skipped, or others are labeling" : "others are labeling";
  return ["Nothing for you right now", `The items that wait are ones that ${why}.`];
}

export class ItemView {
  #desk;
  #classes = [];
  #shown;
  chooser;

  constructor(desk) {
    this.#desk = desk;
    byId("undo").onclick = () => desk.undo();
    byId("skip").onclick = () => desk.skip();
    byId("unskip").onclick = () => desk.unskip();
    byId("cancel").onclick = () => desk.edit(null);
    byId("withdraw").onclick = () => desk.answer(null);
  }

  draw(isOnline) {
    const desk = this.#desk;
    const { item, editing } = desk;
    byId("undo").disabled = !desk.canUndo;
    byId("skip").disabled = !item;
    for (const id of ["undo", "skip"]) byId(id).hidden = Boolean(editing);
    for (const id of ["item-mode", "cancel", "withdraw"]) byId(id).hidden = !editing;
    for (const id of ["item-head", "item", "chooser"]) byId(id).hidden = !item;
    byId("empty").hidden = Boolean(item);
    if (!item) {
      [byId("empty-title").textContent, byId("empty-text").textContent] = emptyWords(
        desk,
        isOnline,
      );
      byId("unskip").hidden = !desk.skipped.length || !desk.overview.open;
      byId("unskip").textContent = `Bring back ${counted(desk.skipped.length, "skipped item")}`;
    }
    if (byId("guidelines").textContent !== desk.overview.guidelines) drawGuidelines(desk.overview);
    const isNew = (editing ?? item) !== this.#shown;
    this.#shown = editing ?? item;
    if (item && isNew) this.#show(item);
    const isTyping = !isNew && byId("entry")?.value;
    if (item && !isTyping && (this.#updateChooser() || isNew)) this.chooser.reset(editing?.label);
  }

  #show(item) {
    byId("item-id").textContent = item.id;
    byId("guess").replaceChildren(...drawGuess(item.guess));
    byId("item").replaceChildren(drawExample(item, this.#desk.overview));
    byId("item").scrollTop = 0;
    byId("item").focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  /** A class keeps its place, and so its key, for as long as the page is open. */
  #updateChooser() {
    const { overview } = this.#desk;
    const kept = this.#classes.filter((name) => overview.classes.includes(name));
    const classes = [...new Set([...kept, ...overview.classes])];
    if (this.chooser && JSON.stringify(classes) === JSON.stringify(this.#classes)) return false;
    this.#classes = classes;
    this.chooser = buildChooser(overview, classes, (label) => this.#desk.answer(label));
    byId("chooser").replaceChildren(this.chooser.element);
    return true;
  }
}
