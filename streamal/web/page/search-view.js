// Finding examples, and queueing or labeling the picked ones together.

import { byId, html } from "./dom.js";
import { pickList } from "./explore-parts.js";
import { whole } from "./format.js";
import { NONE_OF_THESE } from "./labels.js";
import { blank, button } from "./report-parts.js";

const MOST_HITS = 1000;

const form = byId("search-form");

function submitSearch({ explore }) {
  const { text, by, ...filters } = Object.fromEntries(new FormData(form));
  if (filters.source === "nobody") Object.assign(filters, { source: "", labelled: "false" });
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
  const isCut = hits.length >= query.limit;
  const total = `${isCut ? "the first " : ""}${whole(hits.length)}`;
  const parent = desk.overview.classes.find((name) => name === query.class);
  const showMore = () => explore.search({ ...query, limit: Math.min(4 * query.limit, MOST_HITS) });
  const more =
    isCut && query.limit < MOST_HITS && button("Show more", showMore, { class: "quiet" });
  return [html("section", { class: "card" }, pickList(hits, desk, { total, parent }), more)];
}
