// A benchmark's page: from the view in the address to the chart and tables, and back.
"use strict";

const DATA = pageData();
const COMMITS = loadCommits(DATA.commits);
const MOST_DRAWN = 12;
// Levels that differ by more than this factor start on the log scale.
const WIDE_SPREAD = 8;
const ALL_SERIES = DATA.series.concat(perfwatch.more).map((series) => ({ ...series, selectors: new Map(series.selectors) }));
// Each selector's values, the parameters first.
const SELECTORS = new Map();
const KEYS = [...new Set(ALL_SERIES.flatMap((series) => [...series.selectors.keys()]))];
for (const key of KEYS.sort((a, b) => b.startsWith("p.") - a.startsWith("p."))) {
  const values = new Set(ALL_SERIES.map((series) => selectorOf(series, key)));
  SELECTORS.set(key, [...values].sort(new Intl.Collator("en", { numeric: true }).compare));
}
const VARYING = KEYS.filter((key) => SELECTORS.get(key).length > 1);

const SHORT_VALUES = new Map(ALL_SERIES.flatMap(({ short }) => short).map(([key, value, short]) => [`${key}\n${value}`, short]));
// A selector whose values have more characters than this is folded.
const MOST_UNFOLDED = 90;

const chart = byId("chart");
const options = byId("options");
const navigation = new Navigation(DATA.links, () => render(currentView()));
let scene;

function selectorOf(series, key) {
  return series.selectors.get(key) ?? "";
}

function selectorName(key) {
  return key.replace(/^p\./, "");
}

function shortValue(key, value) {
  return SHORT_VALUES.get(`${key}\n${value}`) ?? value;
}

function describeSelectors(series, keys) {
  return keys
    .filter((key) => series.selectors.has(key))
    .map((key) => (key.startsWith("p.") ? `${selectorName(key)}=` : "") + shortValue(key, selectorOf(series, key)))
    .join(", ");
}

function buildSelectors() {
  const [first] = ALL_SERIES;
  const common = KEYS.filter((key) => !VARYING.includes(key) && key !== "unit");
  const parts = common.map((key) =>
    link(key === "machine" && perfwatch.root + first.machinePage, describeSelectors(first, [key])),
  );
  byId("common").append(...joined(parts));
  for (const key of VARYING) {
    const values = SELECTORS.get(key);
    const box = (words, properties) => chip({ type: "checkbox", name: key, ...properties }, ...breakable(words));
    const chips = values.map((value) => box(shortValue(key, value) || "none", { value, title: value }));
    const group = element("fieldset", { className: "chips", ariaLabel: selectorName(key) }, box("all", { className: "all" }), ...chips);
    group.addEventListener("change", ({ target }) => {
      const checked = [...group.querySelectorAll(":checked:not(.all)")].map(({ value }) => value);
      changeView({ [key]: target.matches(".all") ? null : checked });
    });
    const isFolded = values.reduce((length, value) => length + value.length + 4, 0) > MOST_UNFOLDED;
    const control = isFolded ? element("details", {}, element("summary", { className: "name" }), group) : group;
    byId("selectors").append(element("span", { className: "muted" }, ...breakable(selectorName(key))), control);
  }
}

// The series that the view asks for, in the order of the controls.
function choose(view) {
  const ranks = new Map(VARYING.map((key) => [key, new Map(SELECTORS.get(key).map((value, at) => [value, at]))]));
  const rank = (series, key) => ranks.get(key).get(selectorOf(series, key));
  return ALL_SERIES.filter((series) =>
    VARYING.every((key) => !view.has(key) || view.getAll(key).includes(selectorOf(series, key))),
  ).sort((a, b) => VARYING.map((key) => rank(a, key) - rank(b, key)).find(Boolean) ?? 0);
}

// Those that fit on one chart: of one unit, and first the current and the regressed ones.
function toDraw(chosen) {
  const urgent = chosen.toSorted(
    (a, b) => !a.count - !b.count || a.ended - b.ended || b.regressed - a.regressed,
  );
  const unit = urgent[0]?.selectors.get("unit");
  const kept = urgent.filter((series) => series.selectors.get("unit") === unit).slice(0, MOST_DRAWN);
  return chosen.filter((series) => kept.includes(series));
}

// By the drawn series alone, so that a shared link looks the same. Each has a style of its own,
// and gives way only if another that is drawn has taken it.
function assignStyles(drawn) {
  const slots = Array(drawn.length > COLOURS ? MOST_DRAWN : COLOURS).fill();
  const waiting = [];
  for (const series of drawn) {
    const own = ALL_SERIES.indexOf(series) % slots.length;
    if (slots[own]) waiting.push(series);
    else slots[own] = series;
  }
  for (const series of waiting) slots[slots.indexOf(undefined)] = series;
  slots.forEach((series, index) => series && (series.style = styleOf(index)));
}

function marksOf(drawn) {
  const edits = drawn
    .flatMap((series) => series.edits)
    .map((position) => ({ position, cause: "benchmark", text: "the benchmark was edited" }));
  const events = DATA.events.filter((event) =>
    drawn.some(
      (series) =>
        ["machine", "environment"].every((key) => selectorOf(series, key) === event[key]) &&
        series.positions[0] < event.position &&
        event.position <= series.last,
    ),
  );
  const named = VARYING.includes("machine") ? (e) => ({ ...e, text: `${e.machine}: ${e.text}` }) : (e) => e;
  const marks = [...edits, ...events.map(named)];
  return [...new Map(marks.map((mark) => [`${mark.position} ${mark.text}`, mark])).values()];
}

function scaleOf(view, drawn) {
  if (["linear", "log", "relative"].includes(view.get("scale"))) return view.get("scale");
  const levels = drawn.flatMap((series) => series.band.levels);
  const least = Math.min(...levels);
  return least > 0 && Math.max(...levels) > WIDE_SPREAD * least ? "log" : "linear";
}

async function render(view) {
  const chosen = choose(view);
  const [commits, ...drawn] = await Promise.all([
    COMMITS,
    ...toDraw(chosen).map(withValues),
  ]);
  if (String(view) !== String(currentView())) return;
  const telling = VARYING.filter((key) => new Set(chosen.map((one) => selectorOf(one, key))).size > 1);
  for (const series of drawn) {
    series.label = describeSelectors(series, telling);
    series.testbed = ["machine", "environment"].map((key) => selectorOf(series, key)).join(", ");
  }
  const results = new Set(drawn.flatMap((series) => [...series.positions, ...series.failures]));
  const measured = results.size ? [...results].sort((a, b) => a - b) : [commits.length - 1];
  assignStyles(drawn);
  scene = new Figure({
    ...placeIn(view, commits, measured),
    chosen,
    drawn,
    marks: marksOf(drawn),
    scale: scaleOf(view, drawn),
    unit: drawn[0]?.selectors.get("unit") ?? "",
    withOutliers: view.has("outliers"),
    width: chart.clientWidth,
    height: chart.clientHeight,
  });
  showControls(view);
  showProblem();
  showLegend();
  showMarks();
  navigation.show(scene, view);
}

function showControls(view) {
  for (const input of byId("selectors").querySelectorAll("input")) {
    const asked = view.getAll(input.name);
    input.checked = input.matches(".all") ? !asked.length : asked.includes(input.value);
  }
  for (const summary of byId("selectors").querySelectorAll("summary")) {
    const { name } = summary.nextElementSibling.elements[0];
    const [asked, all] = [view.getAll(name), SELECTORS.get(name).length];
    const words = asked.length === 1 ? shortValue(name, asked[0]) || "none" : `${asked.length || "all"} of ${all}`;
    summary.replaceChildren(...breakable(words));
  }
  options.scale.value = scene.scale;
  options.outliers.checked = scene.withOutliers;
  byId("outliers").hidden = !scene.outliers;
  byId("outliers").lastElementChild.textContent = `show ${counted(scene.outliers, "outlier")}`;
}

// Why the chart is empty, or is not what the address asked for.
function showProblem() {
  const { drawn, problem } = scene;
  const hasValues = drawn.some(({ positions }) => positions.some((position) => scene.isInView(position)));
  const [why, remedy, change] = !drawn.length
    ? ["No series of main fits this choice.", "Show all series", Object.fromEntries(KEYS.map((key) => [key, null]))]
    : drawn.some(({ count }) => count)
      ? ["The chosen series have no values in this range.", "Show all commits", { ...WHOLE_RANGE, commit: null }]
      : ["The chosen series have always failed."];
  const empty = hasValues ? [] : [why, remedy && link(`#${viewWith(change)}`, remedy)];
  byId("problem").replaceChildren(...joined([problem, ...empty], " "));
}

function swatch({ colour, dash, glyph }) {
  const made = element("span", { className: "swatch", ariaHidden: "true" });
  made.style.color = `var(--${colour})`;
  made.innerHTML = `<svg viewBox="0 0 30 4"><path d="M0 2h30" stroke-dasharray="${dash}"/></svg>${glyph}`;
  return made;
}

function changeLink(change) {
  const words = `${change.rises ? "▲" : "▼"} ${change.size} ${change.status}`;
  return element("a", { href: perfwatch.root + change.page, className: `${change.state} nowrap` }, words);
}

function showLegend() {
  const { chosen, drawn, position, unit } = scene;
  const rows = drawn.map((series) => {
    const value = valueAt(series, position);
    const missing = series.failures.includes(position) ? "failed" : "-";
    const change = series.changes.find((one) => one.position === position);
    const states = [series.failing && "failing", series.ended && "ended"].filter(Boolean);
    const cell = (className, ...children) => element("td", { className }, ...children);
    return element(
      "tr",
      {},
      cell(
        "name",
        swatch(series.style),
        ...breakable(series.label || describeSelectors(series, VARYING) || DATA.name),
        ...states.map((state) => element("span", { className: `tag ${state}` }, state)),
      ),
      cell(
        "number",
        value === undefined ? missing : formatValue(value, unit),
        change && element("small", {}, changeLink(change)),
      ),
      cell("number wide", series.latest),
      cell("number wide", series.noise),
    );
  });
  byId("legend").tBodies[0].replaceChildren(...rows);
  const leftOut = `${drawn.length} of ${counted(chosen.length, "series")} are drawn. Narrow the choice to see the others.`;
  byId("left-out").textContent = drawn.length < chosen.length ? leftOut : "";
}

function showMarks() {
  const steps = scene.drawn.flatMap((series) => series.changes.map((change) => ({ ...change, series })));
  const rows = [...steps, ...scene.marks]
    .sort((a, b) => b.position - a.position)
    .map((one) => {
      const commit = scene.commits[one.position];
      const where = one.where && element("small", {}, one.where);
      const what = one.series ? [one.series.label, one.levels].filter(Boolean).join(": ") : one.text;
      return element(
        "tr",
        {},
        element("td", {}, commitLink(commit, DATA.links), " ", element("span", { className: "nowrap" }, commit.day), where),
        element("td", {}, one.series ? changeLink(one) : `${one.cause === "benchmark" ? "◆" : "■"} ${one.cause}`),
        element("td", { className: "name" }, ...breakable(what), element("small", {}, [!one.where && commit.subject, one.remark].filter(Boolean).join(" · "))),
      );
    });
  byId("marks").hidden = !rows.length;
  byId("marks").querySelector("tbody").replaceChildren(...rows);
}

options.addEventListener("change", ({ target: { name, value, checked } }) => {
  if (name !== "last") changeView({ [name]: checked ? value : null });
});
byId("csv").addEventListener("click", () => {
  const file = new Blob([toCsv(DATA.name, scene)], { type: "text/csv" });
  const download = `${DATA.name.replace(/[^\w-]+/g, "-").slice(0, 100)}.csv`;
  element("a", { href: URL.createObjectURL(file), download }).click();
});

buildSelectors();
followView(render);
