// The chart of main's history, as SVG. A layer is one path, however many points it has.
"use strict";

// Lines differ in dash and symbol as well as in colour. style.css has the colours.
const COLOURS = 6;
const DASHES = ["none", "9 4", "2 3", "10 3 2 3"];
const GLYPHS = { circle: "●", square: "■", diamond: "◆", cross: "✚", star: "★" };
// Each is drawn from its centre.
const SHAPES = {
  dot: "m-1.5-1.5h3v3h-3z",
  circle: "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  square: "m-3-3h6v6h-6z",
  diamond: "m0-4.5l4.5 4.5-4.5 4.5-4.5-4.5z",
  cross: "m-1.2-4h2.4v2.8h2.8v2.4h-2.8v2.8h-2.4v-2.8h-2.8v-2.4h2.8z",
  star: "m0-4.5l2.6 8.1-6.9-5h8.6l-6.9 5z",
  failed: "m-3-4.5l3 3 3-3 1.5 1.5-3 3 3 3-1.5 1.5-3-3-3 3-1.5-1.5 3-3-3-3z",
  up: "m0-8l8 13h-16z",
  down: "m0 8l8-13h-16z",
};
const MARK_SHAPES = { benchmark: "diamond", failed: "failed" };
const STEP_COLOURS = { open: "worse", unconfirmed: "worse", improved: "better" };
// In pixels: the room for a date, for a character of a value, and below the plot.
const [PIXELS_PER_TICK, CHARACTER, AXIS_HEIGHT] = [110, 7.5, 42];
// With more points in view than this, lines between them would hide the level.
const MOST_JOINED = 120;
// Of a long series, so many of the values at each end may lie off the chart.
const OUTLIER_SHARE = 0.01;
const NEVER_OFF = 5;
// The room that a step's label takes, in pixels.
const LABEL = { width: 84, height: 22 };

function styleOf(index) {
  const symbol = Object.keys(GLYPHS)[index % Object.keys(GLYPHS).length];
  return { colour: `series-${index % COLOURS}`, dash: DASHES[index % DASHES.length], symbol, glyph: GLYPHS[symbol] };
}

// Children that are strings become text, never markup.
function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

class Figure {
  // `scene` has: drawn, marks, commits, measured, unit, scale, range, position, other, withOutliers,
  // width, height. Each drawn series has a `style`.
  constructor(scene) {
    Object.assign(this, scene);
    [this.low, this.high, this.outliers] = this.extent();
    this.ticks = this.valueTicks();
    const left = 10 + CHARACTER * Math.max(0, ...this.ticks.map((value) => this.valueText(value).length));
    const top = this.unitAbove() ? 22 : 8;
    this.plot = { x: left, y: top, width: this.width - left - 2, height: this.height - top - AXIS_HEIGHT };
    this.margin = Math.max(0.4, 0.012 * (this.range[1] - this.range[0]));
  }

  isInView(position) {
    return this.range[0] <= position && position <= this.range[1];
  }

  // The relative scale starts each series at its level at the left edge.
  divisor(series) {
    return (this.scale === "relative" && Math.abs(levelAt(series.band, this.range[0]))) || 1;
  }

  // The lowest and highest value of the axis, and how many values a robust one leaves off.
  extent() {
    const [kept, all] = [[], []];
    for (const series of this.drawn) {
      const { band, positions, values } = series;
      const scaled = (value) => value / this.divisor(series);
      const inView = values.filter((_, index) => this.isInView(positions[index])).map(scaled);
      if (!inView.length) continue;
      const ordered = inView.toSorted((a, b) => a - b);
      const off = Math.floor(OUTLIER_SHARE * ordered.length);
      const ends = [...this.range, ...band.knots.filter((knot) => this.isInView(knot))];
      const levels = ends.map((position) => scaled(levelAt(band, position)));
      kept.push(ordered[off], ordered.at(-1 - off), ...inView.slice(-NEVER_OFF));
      kept.push(...levels, ...band.outline.filter((_, at) => this.isInView(band.knots[at])).flat().map(scaled));
      if (this.isInView(this.position)) kept.push(scaled(valueAt(series, this.position)));
      all.push(ordered);
    }
    const [forward, back] = this.scale === "log" ? [Math.log, Math.exp] : [Number, Number];
    const padded = (values) => {
      const places = values.map(forward).filter(Number.isFinite);
      const [low, high] = places.length ? [Math.min(...places), Math.max(...places)] : [0, 1];
      const least = this.scale === "log" ? 0.02 : 0.02 * Math.abs(high) || 1;
      const margin = Math.max(0.12 * (high - low), least);
      return [back(low - margin), back(high + margin)];
    };
    const robust = padded(kept);
    const outliers = all.flat().filter((value) => value < robust[0] || value > robust[1]).length;
    const everything = [...kept, ...all.flatMap((ordered) => [ordered[0], ordered.at(-1)])];
    return [...(this.withOutliers ? padded(everything) : robust), outliers];
  }

  describe(position) {
    const { hash, day } = this.commits[position];
    return `${hash.slice(0, 8)} ${day}`;
  }

  // In pixels from the plot's left edge.
  x(position) {
    const [first, last] = this.range;
    return ((position - first + this.margin) / (last - first + 2 * this.margin)) * this.plot.width;
  }

  positionAt(x) {
    return this.range[0] + (x - this.x(this.range[0])) / (this.x(1) - this.x(0));
  }

  // From the plot's top. A mark has a share of the height in place of a value.
  y({ value, share }) {
    const along = this.scale === "log" ? Math.log : Number;
    const up = share ?? (along(value) - along(this.low)) / (along(this.high) - along(this.low));
    // Browsers drop a path that has a point very far out.
    return (1 - Math.max(-100, Math.min(up, 100))) * this.plot.height;
  }

  // A line through the points, or a shape at each. On the log scale some values have no place.
  outline(points, shape) {
    const places = points.map((point) => [this.x(point.position), this.y(point)]).filter(([, y]) => !Number.isNaN(y));
    const moves = places.map(([x, y]) => `M${Math.round(10 * x) / 10} ${Math.round(10 * y) / 10}`);
    return shape ? moves.map((move) => move + SHAPES[shape]).join("") : moves.join("").replaceAll(/(?!^)M/g, "L");
  }

  // Its values in view, with a neighbour on each side, to which the line leads.
  points(series) {
    const { positions, values } = series;
    const [before, last] = [this.range[0] - 1, this.range[1]].map((end) => positions.findLastIndex((position) => position <= end));
    const [first, divisor] = [Math.max(before, 0), this.divisor(series)];
    return positions.slice(first, last + 2).map((position, at) => ({ position, series, measured: values[first + at], value: values[first + at] / divisor }));
  }

  // The bands lie under all values, and the levels over them.
  seriesLayers(series) {
    const { colour, dash, symbol, isLine } = series.style;
    const { knots, levels, outline } = series.band;
    const [points, divisor] = [this.points(series), this.divisor(series)];
    const isSparse = points.length <= MOST_JOINED;
    const atKnots = (values) => values.map((value, at) => ({ position: knots[at], value: value / divisor }));
    const [lows, highs] = [0, 1].map((edge) => atKnots(outline.map((edges) => edges[edge])));
    const path = (kind, d, more) => svg("path", { class: kind, d, style: `color: var(--${colour})`, ...more });
    return [
      path("band", this.outline([...lows, ...highs.reverse()]), { opacity: this.drawn.length > 2 ? 0.08 : 0.15 }),
      (isLine || isSparse) && path(isLine ? "line" : "join", this.outline(points)),
      (isSparse || !isLine) && path("values", this.outline(points, isSparse ? symbol : "dot"), { opacity: isSparse ? 0.8 : 0.45 }),
      outline.length > 0 && path("level", this.outline(atKnots(levels)), { "stroke-dasharray": dash }),
    ];
  }

  steps() {
    return this.drawn.flatMap((series) =>
      series.changes.map((change) => ({ ...change, series, value: levelAt(series.band, change.position) / this.divisor(series) })),
    );
  }

  // A triangle for each. As many as have room get a label, and first those of open regressions.
  stepLayer() {
    const isOpen = (step) => step.state === "open";
    const steps = this.steps().filter((step) => this.isInView(step.position) && !Number.isNaN(this.y(step)));
    const [triangles, labels, taken] = [[], [], []];
    for (const step of steps.sort((a, b) => isOpen(b) - isOpen(a))) {
      const style = `color: var(--${STEP_COLOURS[step.state] ?? "muted"})`;
      const x = Math.max(LABEL.width / 2, Math.min(this.x(step.position), this.plot.width - LABEL.width / 2));
      const y = this.y(step) + (step.rises ? -13 : 22);
      triangles.unshift(svg("path", { class: "step", d: this.outline([step], step.rises ? "up" : "down"), style }));
      if (step.size && !taken.some(([across, down]) => Math.abs(across - x) < LABEL.width && Math.abs(down - y) < LABEL.height)) {
        taken.push([x, y]);
        labels.push(svg("text", { class: "label", x, y, style }, step.size));
      }
    }
    return [...triangles, ...labels];
  }

  // Marks stand along the top of the chart, and failures along its bottom.
  placedMarks() {
    const failures = [...new Set(this.drawn.flatMap((series) => series.failures))];
    return [
      ...this.marks.map((mark) => ({ ...mark, share: 0.98 })),
      ...failures.map((position) => ({ position, cause: "failed", text: "failed", share: 0.02 })),
    ];
  }

  markLayer() {
    const byCause = Map.groupBy(this.placedMarks(), ({ cause }) => cause);
    const rules = (kind, positions) => svg("path", { class: kind, d: positions.map((one) => `M${this.x(one)} 0V${this.plot.height}`).join("") });
    return [
      rules("rule marked", this.marks.map(({ position }) => position)),
      rules("rule", [this.position]),
      this.other !== undefined && rules("rule other", [this.other]),
      ...[...byCause].map(([cause, marks]) => svg("path", { class: `mark is-${cause}`, d: this.outline(marks, MARK_SHAPES[cause] ?? "square") })),
    ];
  }

  axes() {
    const { width, height } = this.plot;
    // A date is centred under its tick, so it needs room on both sides.
    const first = Math.max(this.range[0], this.positionAt(5 * CHARACTER - this.plot.x));
    const last = Math.min(this.range[1], Math.floor(this.positionAt(width - 5 * CHARACTER)));
    const stride = Math.max(1, Math.ceil(PIXELS_PER_TICK / (this.x(1) - this.x(0))));
    const parts = this.ticks.flatMap((value) => [
      svg("path", { class: "grid", d: `M0 ${this.y({ value })}h${width}` }),
      svg("text", { x: -6, y: this.y({ value }) + 4, "text-anchor": "end" }, this.valueText(value)),
    ]);
    for (let position = last; position >= first; position -= stride) {
      const [{ hash, day }, x] = [this.commits[position], this.x(position)];
      const lines = [day, hash.slice(0, 8)].map((text, line) => svg("text", { x, y: height + 20 + 15 * line, "text-anchor": "middle" }, text));
      parts.push(svg("path", { class: "grid", d: `M${x} ${height}v6` }), ...lines);
    }
    return [...parts, svg("path", { class: "grid", d: `M0 ${height}h${width}` }), this.unitAbove() && svg("text", { y: -8 }, this.unit)];
  }

  // A long unit is written once, above the axis, and not on each tick.
  unitAbove() {
    return this.scale !== "relative" && !SCALES.has(this.unit) && this.unit !== "unit" && this.unit.length > 2;
  }

  valueTicks() {
    const { low, high } = this;
    let ticks = [];
    if (this.scale === "log" && high > 8 * low) {
      const [first, last] = [low, high].map((value) => Math.floor(Math.log10(value)));
      const stride = Math.ceil((last - first + 1) / 10);
      for (let power = first; power <= last; power += stride) {
        ticks.push(...(last - first > 3 ? [1] : [1, 2, 5]).map((digit) => digit * 10 ** power));
      }
    } else {
      const power = 10 ** Math.floor(Math.log10((high - low) / 6));
      const step = power * ([1, 2, 5].find((digit) => (high - low) / (digit * power) <= 8) ?? 10);
      ticks = Array.from({ length: 10 }, (_, index) => (Math.ceil(low / step) + index) * step);
    }
    return ticks.filter((value) => low <= value && value <= high);
  }

  valueText(value) {
    return this.scale === "relative" ? `${Number(value.toPrecision(6))}x` : formatDigits(value + 0, this.unitAbove() ? "" : this.unit, 6);
  }

  // What the pointer means, for a tooltip and for a click alike: a step or a mark within `reach`
  // pixels, else a point close by, else the commit in that column.
  pointAt([x, y], reach) {
    if (x < -reach || x > this.plot.width + reach) return undefined;
    const across = ({ position }) => Math.abs(this.x(position) - x);
    const apart = (point) => Math.hypot(across(point), this.y(point) - y);
    const nearest = (points, distance, most) =>
      points
        .filter((point) => this.isInView(point.position) && distance(point) <= most)
        .sort((a, b) => distance(a) - distance(b))[0];
    this.everyPoint ??= this.drawn.flatMap((series) => this.points(series));
    const columns = this.measured.map((position) => ({ position }));
    return (
      nearest([...this.steps(), ...this.placedMarks()], apart, reach) ??
      nearest(this.everyPoint, apart, 2 * reach) ??
      nearest(columns, across, Infinity)
    );
  }

  tooltip({ position, series, measured, status, size, levels, where, text }) {
    const bold = joined([measured !== undefined && formatDigits(measured, this.unit, 4), status, size], " ").join("");
    return joined([series?.label, bold && element("b", {}, bold), levels, text, this.describe(position), where], "\n");
  }

  draw() {
    const { x, y, width, height } = this.plot;
    const layers = this.drawn.map((series) => this.seriesLayers(series));
    const series = [0, 1, 2, 3].flatMap((depth) => layers.map((own) => own[depth]));
    const plot = [
      svg("rect", { class: "plot", width, height }),
      ...this.axes(),
      // An inner svg cuts off what lies beyond it.
      svg("svg", { width, height }, ...series, ...this.markLayer(), svg("rect", { class: "dragged", height })),
      ...this.stepLayer(),
    ];
    return svg("svg", { viewBox: `0 0 ${this.width} ${this.height}`, "aria-hidden": true }, svg("g", { transform: `translate(${x} ${y})` }, ...plot));
  }
}
