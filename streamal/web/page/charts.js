// Line charts, drawn to the width that they are given.

import { svg } from "./dom.js";
import { whole } from "./format.js";

const HEIGHT = 180;
const MARGIN = { top: 10, right: 10, bottom: 26, left: 48 };
const DAY_MS = 86_400_000;

/** Round values from 0 to at least `most`, in four or five steps. */
function ticks(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 5));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor * 5 >= most);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, place) => place * step);
}

function timeStyle(span) {
  if (span > 3 * DAY_MS) return { month: "short", day: "numeric" };
  if (span > DAY_MS / 2) return { weekday: "short", hour: "numeric", minute: "2-digit" };
  return { timeStyle: span > 600_000 ? "short" : "medium" };
}

/**
 * `lines` names the values of the `points` to draw, and `band` a low and a high one to shade
 * between. The scale runs from 0 to `most` or a little more. Each point stands at one of `places`,
 * and each of the `marks` is a place with the text to write under it.
 */
function lineChart({ title, width, points, lines, band, most, format }, places, marks) {
  const [start, span] = [places[0], places.at(-1) - places[0] || 1];
  const levels = ticks(most);
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (place) => MARGIN.left + ((place - start) / span) * (right - MARGIN.left);
  const y = (value) => bottom - Math.min(value / levels.at(-1), 1) * (bottom - MARGIN.top);
  const trace = (name) => points.map((point, at) => `${x(places[at])},${y(point[name])}`);

  const grid = levels.flatMap((level) => [
    svg("line", { x1: MARGIN.left, x2: right, y1: y(level), y2: y(level) }),
    svg("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
  ]);
  const captions = marks.map(([place, text], at) => {
    const anchor = { 0: "start", [marks.length - 1]: "end" }[at] ?? "middle";
    return svg("text", { x: x(place), y: HEIGHT - 4, "text-anchor": anchor }, text);
  });
  const outline = band && [...trace(band[0]), ...trace(band[1]).reverse()];
  const drawn = lines.flatMap((name) => [
    svg("polyline", { class: name, points: trace(name).join(" ") }),
    svg("circle", { class: name, cx: x(places.at(-1)), cy: y(points.at(-1)[name]), r: 3.5 }),
  ]);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    grid,
    captions,
    outline && svg("polygon", { points: outline.join(" ") }),
    drawn,
  );
}

/** Its points each have a time `at`. */
export function timeChart(chart) {
  const times = chart.points.map((point) => Date.parse(point.at));
  const span = times.at(-1) - times[0] || 1;
  const mark = (time) => [time, new Date(time).toLocaleString(undefined, timeStyle(span))];
  const marks = [0, 0.5, 1].map((part) => mark(times[0] + part * span));
  return lineChart(chart, times, marks);
}

/** Its points each have a number of `labels`. Every doubling is as wide as the others. */
export function learningChart(chart) {
  const counts = chart.points.map((point) => point.labels);
  const caption = (count) => whole(count) + (count === counts.at(-1) ? " labels" : "");
  const marks = counts.map((count) => [Math.log(count), caption(count)]);
  return lineChart(chart, counts.map(Math.log), marks);
}
