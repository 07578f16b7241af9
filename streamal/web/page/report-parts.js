// What the views that report are built from.

import { describeFailure } from "./api.js";
import { html } from "./dom.js";
import { percent } from "./format.js";

export const NONE = "–";

export const hint = (...text) => html("p", { class: "hint" }, text);

export const blank = (...text) => html("p", { class: "blank hint" }, html("span", {}, text));

export const headline = (figure, words) =>
  html(
    "p",
    { class: "headline" },
    html("b", { class: figure === NONE ? "absent" : null }, figure),
    html("span", {}, words),
  );

export const button = (text, onclick, attributes = {}) =>
  html("button", { type: "button", onclick, ...attributes }, text);

export function bar(share, name = "") {
  const element = html("span", { class: `tally-bar ${name}` });
  element.style.width = percent(share);
  return element;
}

export function table(headings, rows) {
  const heading = (text) => html("th", { scope: "col" }, text);
  const cell = (content) => html("td", {}, content);
  const row = ([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, name), cells.map(cell));
  const head = html("thead", {}, html("tr", {}, headings.map(heading)));
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, head, html("tbody", {}, rows.map(row))),
  );
}

/** What stands above a report that is on its way, or whose last request failed. */
export function stateWords({ value, failure }, what) {
  if (!failure) return value ? "" : `Working out the ${what}…`;
  const state = value ? `These ${what} are not up to date.` : `The ${what} could not be loaded.`;
  return `${state} ${describeFailure(failure)}`;
}
