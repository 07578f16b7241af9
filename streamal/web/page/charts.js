// A line chart over time, drawn to the width that it is given.

import { svg } from "./dom.js";

const HEIGHT = 220;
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
 * `points` each have a time `at`. `lines` names the values of theirs to draw, and `band` a low and
 * a high one to shade between. The scale runs from 0 to `most` or a little more.
 */
export function timeChart({ title, width, points, lines, band, most, format }) {
  const times = points.map((point) => Date.parse(point.at));
  const [start, span] = [times[0], times.at(-1) - times[0] || 1];
  const levels = ticks(most);
  const [right, bottom] = [width - MARGIN.right, HEIGHT - MARGIN.bottom];
  const x = (time) => MARGIN.left + ((time - start) / span) * (right - MARGIN.left);
  const y = (value) => bottom - Math.min(value / levels.at(-1), 1) * (bottom - MARGIN.top);
  const trace = (name) => points.map((point, place) => `${x(times[place])},${y(point[name])}`);

  const grid = levels.flatMap((level) => [
    svg("line", { x1: MARGIN.left, x2: right, y1: y(level), y2: y(level) }),
    svg("text", { x: MARGIN.left - 8, y: y(level) + 4, "text-anchor": "end" }, format(level)),
  ]);
  const dates = ["start", "middle", "end"].map((anchor, place) => {
    const time = start + (span * place) / 2;
    const text = new Date(time).toLocaleString(undefined, timeStyle(span));
    return svg("text", { x: x(time), y: HEIGHT - 4, "text-anchor": anchor }, text);
  });
  const outline = band && [...trace(band[0]), ...trace(band[1]).reverse()];
  const drawn = lines.flatMap((name) => [
    svg("polyline", { class: name, points: trace(name).join(" ") }),
    svg("circle", { class: name, cx: x(times.at(-1)), cy: y(points.at(-1)[name]), r: 3.5 }),
  ]);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    grid,
    dates,
    outline && svg("polygon", { points: outline.join(" ") }),
    drawn,
  );
}
