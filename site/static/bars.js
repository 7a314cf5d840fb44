// The bars in a comparison's table. In every view, further right is worse or more.
"use strict";

// One vague row must not squeeze the others: a ratio axis reaches this far at most, as a log.
const WIDEST_RATIO = Math.log(1e6);
const percentage = (share) => `${(100 * share).toFixed(2)}%`;

// A bar from `start` to `end`, and its interval, all as shares of the width.
function lane(colour, start, end, interval) {
  const place = (made, from, to) => {
    const [left, right] = [from, to].map((share) => Math.min(Math.max(share, 0), 1)).sort((a, b) => a - b);
    Object.assign(made.style, { left: percentage(left), width: percentage(right - left) });
    return made;
  };
  const made = element("div", { className: "lane" });
  if (Number.isFinite(end)) made.appendChild(place(element("i"), start, end)).style.background = colour;
  if (interval?.every(Number.isFinite)) {
    const whisker = made.appendChild(place(element("b"), ...interval));
    whisker.classList.toggle("open-left", Math.min(...interval) < 0);
    whisker.classList.toggle("open-right", Math.max(...interval) > 1);
  }
  return made;
}

// Rows of one unit share a scale.
function valueBars(rows, colourOf) {
  const longest = new Map();
  const drawn = (row) => [row.reference, row.baseUnit ? undefined : row.base, row.head];
  for (const row of rows) {
    longest.set(row.unit, Math.max(longest.get(row.unit) ?? 0, ...drawn(row).map((value) => Math.abs(value ?? 0))));
  }
  return (row) => {
    const [reference, base, head] = drawn(row).map((value) => (0.92 * Math.abs(value)) / (longest.get(row.unit) || 1));
    const interval = row.ratio ? row.interval?.map((bound) => (head * bound) / row.ratio) : undefined;
    return [
      row.reference !== undefined && lane("var(--reference)", 0, reference),
      lane("var(--base)", 0, base),
      lane(colourOf(row), 0, head, interval),
    ];
  };
}

// Logarithmic, so that twice and half are equally long. `of` gives a row's ratio, its interval,
// and whether a higher ratio is better.
function ratioBars(rows, colourOf, of) {
  const logs = (row) => {
    const [ratio, interval, higherIsBetter] = of(row);
    return [ratio, ...(interval ?? [])].map((one) => (higherIsBetter ? -1 : 1) * Math.log(one));
  };
  const extent = (values) => values.filter(Number.isFinite).reduce((most, one) => Math.max(most, Math.abs(one)), 0);
  const [bars, whiskers] = [extent(rows.map((row) => logs(row)[0])), extent(rows.flatMap(logs))];
  const reach = 1.02 * Math.min(Math.max(whiskers, 0.025), Math.max(1.5 * bars, 0.3), WIDEST_RATIO);
  return (row) => {
    const [end, ...interval] = logs(row).map((log) => 0.5 + log / reach / 2);
    return [lane(colourOf(row), 0.5, end, interval.length ? interval : undefined)];
  };
}

// A function from one of `rows` to its lanes.
function barsFor(view, rows, colourOf) {
  if (view === "ratio") return ratioBars(rows, colourOf, (row) => [row.ratio, row.interval, row.higherIsBetter]);
  if (view === "speed-up") return ratioBars(rows, colourOf, (row) => [row.speedup, row.speedupInterval, true]);
  return valueBars(rows, colourOf);
}
