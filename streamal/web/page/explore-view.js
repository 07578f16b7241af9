// The frame of an admin's views.

import { drawClasses } from "./classes-view.js";
import { byId, setText } from "./dom.js";
import { drawGroups } from "./new-view.js";
import { stateWords } from "./report-parts.js";
import { drawHits, drawSearchForm } from "./search-view.js";

export const EXPLORE_VIEWS = {
  new: { what: "groups", draw: drawGroups },
  search: { what: "results", draw: drawHits },
  classes: { what: "classes", draw: drawClasses },
};

/** What the list was drawn from. Drawing it again would lose the ticks. */
let drawn = {};

export function drawExplore(view, desk) {
  const { explore, overview } = desk;
  const [{ what, draw }, report] = [EXPLORE_VIEWS[view], explore.reports[view]];
  byId("to-classes").hidden = overview.task === "regression";
  byId("search-form").hidden = view !== "search";
  if (view === "search") drawSearchForm(desk);
  setText(byId("outcome"), explore.outcome);
  setText(byId("explore-state"), stateWords(report, what));
  if (drawn.report === report && drawn.value === report.value) return;
  const text = JSON.stringify([report.value, view === "search" && explore.query]);
  const isSame = drawn.report === report && drawn.text === text;
  drawn = { report, value: report.value, text };
  if (isSame) return;
  byId("explored").className = view;
  byId("explored").replaceChildren(...(report.value ? draw(report.value, desk) : []));
}
