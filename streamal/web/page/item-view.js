// The card with the current item and its answers.

import { classChooser } from "./class-chooser.js";
import { byId, html, setText } from "./dom.js";
import { explain } from "./explain-view.js";
import { drawExample } from "./fields.js";
import { counted, whole } from "./format.js";
import { drawDoubt, drawGuess, emptyWords, lossWords } from "./item-notes.js";
import { NONE_OF_THESE } from "./labels.js";
import { numberChooser } from "./number-chooser.js";
import { prompt } from "./prompt.js";
import { severalChooser } from "./several-chooser.js";

function buildChooser(classes, { overview, keys }, onAnswer) {
  if (overview.task === "regression") return numberChooser(onAnswer);
  const buildFinder = (onPick) => classChooser(classes, keys, overview, onPick);
  return overview.task === "multilabel"
    ? severalChooser(buildFinder, onAnswer)
    : buildFinder((name) => onAnswer(name));
}

/** A line that starts with a class's name and a colon has that name in bold. */
function drawGuidelines({ guidelines, classes }) {
  const lines = guidelines.split(/^/m).flatMap((line) => {
    const name = classes.find((each) => line.startsWith(`${each}:`));
    return name ? [html("b", {}, name), line.slice(name.length)] : [line];
  });
  byId("guidelines").replaceChildren(...lines);
}

function drawEmpty(work, isOnline) {
  const [title, text] = emptyWords(work, isOnline);
  setText(byId("empty-title"), title);
  setText(byId("empty-text"), text);
  const mayHaveMore = work === work.desk.review || work.desk.overview.open > 0;
  byId("unskip").hidden = !work.skipped.length || !mayHaveMore;
  setText(byId("unskip"), `Bring back ${counted(work.skipped.length, "skipped item")}`);
}

function answerNone(work) {
  const { item } = work;
  prompt({
    title: "None of these",
    text: "No class fits this item. A note helps whoever decides on new classes.",
    field: { label: "What is it about? (optional)", isOptional: true },
    action: "Save",
    submit(note) {
      if (work.item === item) work.answer(NONE_OF_THESE, note ? { note } : {});
    },
  });
}

export class ItemView {
  work;
  chooser;
  #classes = [];
  #shown;
  #examples = new WeakMap();

  constructor(work) {
    this.work = work;
    byId("undo").onclick = () => work.undo();
    byId("skip").onclick = byId("next").onclick = () => work.skip();
    byId("unskip").onclick = () => work.unskip();
    byId("cancel").onclick = () => work.edit(null);
    byId("withdraw").onclick = () => work.answer(null);
    byId("none-of-these").onclick = () => answerNone(work);
    byId("why").onclick = () => explain(work.item, work.desk);
    byId("older").onclick = () => work.desk.showOlder();
  }

  draw(isOnline) {
    const { work } = this;
    const { item, editing, loss } = work;
    const { overview } = work.desk;
    byId("undo").disabled = !work.canUndo;
    byId("skip").disabled = !item;
    byId("none-of-these").hidden = !item || overview.task !== "classification";
    byId("none-of-these").disabled = byId("withdraw").disabled = Boolean(loss);
    for (const id of ["undo", "skip"]) byId(id).hidden = Boolean(editing);
    for (const id of ["item-mode", "cancel", "withdraw"]) byId(id).hidden = !editing;
    for (const id of ["item-head", "item", "chooser"]) byId(id).hidden = !item;
    byId("empty").hidden = Boolean(item);
    byId("loss").hidden = !loss;
    byId("chooser").inert = Boolean(loss);
    setText(byId("loss-text"), loss ? lossWords(loss, overview.labeler) : "");
    if (!item) drawEmpty(work, isOnline);
    if (byId("guidelines").textContent !== overview.guidelines) drawGuidelines(overview);

    const { guess, doubt, offer = guess } = (!editing && item) || {};
    byId("doubt").hidden = !doubt;
    byId("why").hidden =
      !(guess || (doubt && (overview.show_guess || overview.is_admin))) || Boolean(loss);
    setText(byId("item-count"), doubt && work.count ? `${whole(work.count)} to review` : "");
    setText(byId("undone"), work.undone);
    const isNew = (editing ?? item) !== this.#shown;
    if (isNew) this.keepDraft();
    this.#shown = editing ?? item;
    if (item && isNew) this.#show(item, guess, doubt);
    if (!item || ["erased", "withdrawn"].includes(loss?.cause)) this.#clear();
    else if (!byId("item").firstChild) this.#show(item, guess, doubt);
    const isBusy = !isNew && (this.chooser?.field.value || this.chooser?.draft);
    if (!isBusy && (this.#updateChooser() || isNew)) {
      this.chooser.reset(editing?.label, offer, (!editing && work.drafts.get(item?.id)) || null);
    }
    if (work.hand[1]) this.#example(work.hand[1]); // its pictures load meanwhile
  }

  /** What has been chosen for an item is still there when the labeler comes back to it. */
  keepDraft() {
    const { id } = this.#shown ?? {}; // an entry of the history has none
    if (id !== undefined) this.work.drafts.set(id, this.chooser.draft);
  }

  #clear() {
    for (const id of ["item", "guess", "doubt"]) byId(id).replaceChildren();
    byId("zoom").close();
  }

  #example(item) {
    if (!this.#examples.has(item))
      this.#examples.set(item, drawExample(item, this.work.desk.overview));
    return this.#examples.get(item);
  }

  #show(item, guess, doubt) {
    byId("item-id").textContent = item.id;
    byId("guess").replaceChildren(...drawGuess(guess));
    byId("doubt").replaceChildren(...drawDoubt(doubt));
    byId("item").replaceChildren(this.#example(item));
    byId("item").focus({ preventScroll: true });
    for (const id of ["item", "main"]) byId(id).scrollTop = 0;
  }

  #updateChooser() {
    const { desk } = this.work;
    const classes = desk.keys.arrange(desk.overview.classes);
    if (this.chooser && JSON.stringify(classes) === JSON.stringify(this.#classes)) return false;
    this.#classes = classes;
    this.chooser = buildChooser(classes, desk, (...answer) => this.work.answer(...answer));
    byId("chooser").replaceChildren(this.chooser.element);
    return true;
  }
}
