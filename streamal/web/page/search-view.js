// Finding examples, and queueing or labeling the picked ones together.

import { byId, html } from "./dom.js";
import { exampleRow, idsOf, label, queue } from "./explore-parts.js";
import { counted, whole } from "./format.js";
import { NONE_OF_THESE } from "./labels.js";
import { blank, button } from "./report-parts.js";

const MOST_HITS = 1000;

const form = byId("search-form");

export function submitSearch({ explore }) {
  const { text, by, ...filters } = Object.fromEntries(new FormData(form));
  const given = Object.entries({ [by]: text.trim(), ...filters }).filter(([, value]) => value);
  explore.search(Object.fromEntries(given));
}

export function drawSearchForm(desk) {
  const { classes, task, has_encoder: hasEncoder } = desk.overview;
  const menu = form.elements.class;
  const names = ["", ...classes, ...(task === "classification" ? [NONE_OF_THESE] : [])];
  if (String([...menu.options].map((each) => each.value)) !== String(names)) {
    const chosen = menu.value;
    menu.replaceChildren(...names.map((value) => html("option", { value }, value || "Any class")));
    if (names.includes(chosen)) menu.value = chosen;
  }
  menu.hidden = task === "regression";
  form.elements.by.hidden = !hasEncoder;
  form.onchange = ({ target }) => target.matches("select") && submitSearch(desk);
  form.onsubmit = (event) => {
    event.preventDefault();
    submitSearch(desk);
  };
}

export function searchClass(name, desk) {
  drawSearchForm(desk);
  form.reset();
  form.elements.class.value = name;
  submitSearch(desk);
  location.hash = "#search";
}

export function drawHits(hits, desk) {
  const { explore } = desk;
  const { query } = explore;
  if (!hits.length) return [blank("Nothing matches.")];
  const rows = hits.map((hit) => exampleRow(hit, desk, false));
  const list = html("ul", { class: "examples" }, rows);
  const picked = () => idsOf(list, ":checked");
  const all = html("input", { type: "checkbox", "aria-label": "Pick all" });
  const parent = desk.overview.classes.find((name) => name === query.class);
  const actions = [
    button("Queue", () => queue(picked(), desk)),
    button("Label…", () => label(picked(), desk, { parent }), { class: "primary" }),
  ];
  const [isCut, words] = [hits.length >= query.limit, html("span")];
  const total = isCut ? `the first ${whole(hits.length)}` : counted(hits.length, "example");
  list.onchange = () => {
    const count = picked().length;
    words.textContent = `${whole(count)} of ${total} picked`;
    all.checked = count === hits.length;
    for (const each of actions) each.disabled = !count;
  };
  all.onchange = () => {
    for (const box of list.querySelectorAll("input")) box.checked = all.checked;
    list.onchange();
  };
  list.onchange();
  const showMore = () => explore.search({ ...query, limit: Math.min(4 * query.limit, MOST_HITS) });
  return [
    html(
      "section",
      { class: "card" },
      html("div", { class: "actions picking" }, html("label", {}, all, words), actions),
      list,
      isCut && query.limit < MOST_HITS && button("Show more", showMore, { class: "quiet" }),
    ),
  ];
}
