// The blueline over time: main's total, and each kernel, against the reference.
"use strict";

const DATA = pageData();
const LOADED = Promise.all([loadCommits(DATA.commits), perfwatch.loadParts(DATA.testbeds)]);
const navigation = new Navigation(DATA.links, () => render(currentView()));
const options = byId("options");
const MOST_MOVERS = 3;
const MOST_LISTED = 500;

// A value of 0 stands for none.
function speedupAt(entry, at) {
  const [own, theirs] = [entry.values[at], entry.references[at]];
  return own > 0 && theirs > 0 ? (entry.higherIsBetter ? own / theirs : theirs / own) : undefined;
}

function lastWithValue({ values }, end = Infinity) {
  return values.findLastIndex((value, at) => value && at <= end);
}

function line(label, positions, values, colour, more) {
  const kept = [...values.keys()].filter((at) => values[at]);
  const [knots, levels] = [positions, values].map((all) => kept.map((at) => all[at]));
  const style = { colour, dash: "none", symbol: "circle", isLine: true };
  return { label, style, positions: knots, values: levels, band: { knots, levels, outline: [] }, changes: [], failures: [], ...more };
}

// Main's values as multiples of the reference's, so that up means what it means in the chart.
function sparkline({ values, references }) {
  const logs = values.map((value, at) => Math.log(value / references[at])).filter(Number.isFinite);
  const [low, high] = [Math.min(...logs, 0), Math.max(...logs, 0)];
  const y = (log) => (14 - (24 * (log - (low + high) / 2)) / Math.max(high - low, 0.1)).toFixed(1);
  const made = byId("spark").content.firstElementChild.cloneNode(true);
  const [path, even] = made.children;
  path.setAttribute("d", `M${logs.map((log, at) => `${(120 * at) / Math.max(logs.length - 1, 1)} ${y(log)}`).join(" ")}`);
  even.setAttribute("d", `M0 ${y(0)}H120`);
  return made;
}

function nameOf(entry) {
  if (!entry.kernels) return entry.name;
  return `${entry.weighted ? "Total time" : "One call of each"}, in ${counted(entry.kernels, "kernel")} with a reference`;
}

function showAnswer({ entries, positions }, commits) {
  const [first] = entries;
  const last = positions.length - 1;
  const kernels = entries.filter((entry) => !entry.kernels);
  const behind = kernels.filter((entry) => speedupAt(entry, lastWithValue(entry)) < 1).length;
  const now = speedupAt(first, last);
  const start = positions.findIndex((_, at) => speedupAt(first, at));
  const then = commits[positions[start]];
  byId("headline").textContent = first.kernels
    ? `Main's speed-up over ${DATA.reference} is ${formatSpeedup(now)}: ${formatValue(first.values[last], first.unit)} against ${formatValue(first.references[last], first.unit)}`
    : `Main against ${DATA.reference}, in ${counted(kernels.length, "kernel")}`;
  const was = first.kernels && start < last && `With the same kernels and calls, it was ${formatSpeedup(speedupAt(first, start))} at ${then.hash.slice(0, 8)} ${then.day}`.trim();
  byId("since").textContent = joined([was, `${behind} of ${counted(kernels.length, "kernel")} ${behind === 1 ? "is" : "are"} behind the reference`], ". ").join("") + ".";
}

// The seconds that each kernel of the total gained from one drawn commit to another.
function gains({ entries }, from, to) {
  const valueAt = (entry, at) => entry.values[lastWithValue(entry, at)] ?? entry.values.find(Boolean) ?? 0;
  const gain = (entry) => ({ entry, ratio: valueAt(entry, to) / valueAt(entry, from), seconds: (entry.calls || 1) * (valueAt(entry, to) - valueAt(entry, from)) });
  return entries.filter((entry) => entry.inTotal).map(gain);
}

// Against the other chosen commit, or the one before. Those that went the total's way are named.
function showMovers(testbed, { commits, position, other }) {
  const [chosen, partner] = [position, other].map((one) => testbed.positions.findLastIndex((drawn) => drawn <= one));
  const [from, to] = [chosen, partner < 0 || partner === chosen ? chosen - 1 : partner].sort((a, b) => a - b);
  const every = from < 0 ? [] : gains(testbed, from, to);
  const net = every.reduce((sum, { seconds }) => sum + seconds, 0);
  const along = every.filter(({ seconds }) => seconds * net > 0).sort((a, b) => Math.abs(b.seconds) - Math.abs(a.seconds));
  const movers = along.filter(({ seconds }) => Math.abs(seconds) >= Math.abs(along[0].seconds) / 10).slice(0, MOST_MOVERS);
  const signed = (seconds) => `${seconds > 0 ? "+" : ""}${formatValue(seconds, "seconds")}`;
  const named = movers.map(({ entry, ratio, seconds }) => `${entry.name} ${signed(seconds)} (${formatChange({ ratio, unit: "seconds" })})`);
  const [before, after] = [from, to].map((at) => commits[testbed.positions[at]]?.hash.slice(0, 8));
  byId("movers").textContent = movers.length ? `From ${before} to ${after} the total changed by ${signed(net)}. Moved by ${named.join("; ")}.` : "";
}

function showMarks({ commits, marks }, incidents) {
  const rows = [...incidents, ...marks].sort((a, b) => b.position - a.position).map((one) => {
    const commit = commits[one.position];
    const what = one.page ? element("a", { href: one.page, className: one.state }, `${one.status}: ${one.where}`) : "■ kernels";
    const choose = link(`#${viewWith({ commit: commit.hash.slice(0, 12), other: null })}`, element("code", {}, commit.hash.slice(0, 8)));
    choose.addEventListener("click", () => byId("subject").scrollIntoView());
    return element("tr", {}, element("td", {}, choose, " ", element("span", { className: "nowrap" }, commit.day)), element("td", {}, what), element("td", { className: "name" }, ...breakable(one.levels ?? one.text)));
  });
  byId("marks").hidden = !rows.length;
  byId("marks").querySelector("tbody").replaceChildren(...rows);
}

// On the total an incident stands once, with its first kernel.
function incidentsOf({ entries }, entry, asSpeedup) {
  const own = (entry.kernels ? entries : [entry]).flatMap(({ incidents }) => incidents ?? []).sort((a, b) => a.order - b.order);
  const once = new Map(own.toReversed().map((one) => [one.page, one]));
  return [...once.values()].map((one) => ({ ...one, rises: asSpeedup && !entry.higherIsBetter ? !one.rises : one.rises }));
}

// The total first, then the kernels that lose the most time to the reference.
function showEntries({ entries, positions }, chosen, position) {
  const at = positions.findLastIndex((one) => one <= position);
  const loss = (entry) => (entry.kernels ? Infinity : (entry.calls ?? 1) * (entry.values[lastWithValue(entry)] - entry.references[lastWithValue(entry)] || 0) * (entry.higherIsBetter ? -1 : 1));
  const item = (entry) => {
    const speedup = speedupAt(entry, at);
    const name = link(`#${viewWith({ kernel: entry.kernels ? null : entry.name })}`, ...breakable(nameOf(entry)));
    name.addEventListener("click", () => byId("subject").scrollIntoView());
    const values = [entry.values, entry.references].map((all) => formatValue(all[at] || undefined, entry.unit));
    return element(
      "li",
      { ariaCurrent: entry === chosen ? "true" : null },
      element("span", { className: `size ${speedup < 1 ? "regressed" : ""}` }, formatSpeedup(speedup)),
      element("span", { className: "name" }, name, entry.calls && element("small", {}, counted(entry.calls, "call"))),
      element("span", { className: "value" }, `${values.join(" against ")}${entry.calls ? " a call" : ""}`),
      sparkline(entry),
    );
  };
  byId("kernels").replaceChildren(...entries.toSorted((a, b) => loss(b) - loss(a)).slice(0, MOST_LISTED).map(item));
}

async function render(view) {
  const [commits, testbeds] = await LOADED;
  const about = testbeds.find(({ name }) => name === view.get("on")) ?? testbeds[0];
  const testbed = { ...about, entries: await perfwatch.loadParts(about.files) };
  if (String(view) !== String(currentView())) return;
  if (!options.on && testbeds.length > 1) options.prepend(choices("on", "Machine", testbeds.map(({ name }) => [name, name])));
  const { entries, positions, measured, unmatched, missing, ended } = testbed;
  const asked = entries.find((one) => !one.kernels && one.name === view.get("kernel"));
  const entry = asked ?? entries[0];
  const asSpeedup = view.get("scale") === "speed-up";
  if (options.on) options.on.value = testbed.name;
  check(options.scale, asSpeedup ? "speed-up" : "");
  const speedups = positions.map((_, at) => speedupAt(entry, at));
  const incidents = incidentsOf(testbed, entry, asSpeedup);
  const on = { testbed: testbed.testbed };
  const drawn = [
    line(DATA.reference, positions, asSpeedup ? positions.map(() => 1) : entry.references, "reference", on),
    line("main", positions, asSpeedup ? speedups : entry.values, "head", { ...on, changes: incidents }),
  ];
  const { clientWidth: width, clientHeight: height } = byId("chart");
  const place = placeIn(view, commits, positions);
  const figure = new Figure({ ...place, drawn, marks: testbed.marks, scale: "linear", unit: asSpeedup ? "x" : entry.unit, withOutliers: true, width, height });
  showAnswer(testbed, commits);
  showEntries(testbed, entry, figure.position);
  showMovers(testbed, figure);
  showMarks(figure, incidents);
  byId("missing").textContent = joined([
    missing && `No value at the last commit: ${missing}. The total counts the last known.`,
    ended && `No longer measured, and in no commit's total: ${ended}.`,
  ], " ").join("");
  byId("subject").replaceChildren(...breakable(nameOf(entry)), entry.calls ? ", one call " : " ", entry.page ? link(entry.page, "(its history)") : "");
  byId("problem").textContent = place.problem || (view.has("kernel") && !asked ? `No kernel “${view.get("kernel")}” has a reference here.` : "");
  byId("remarks").textContent = [
    positions.length < measured ? `${positions.length} of ${counted(measured, "measured commit")} are drawn: the latest, and older ones at even distances.` : "",
    unmatched ? `Without a reference: ${unmatched}.` : "",
    entries.length > MOST_LISTED ? `The list has the first ${MOST_LISTED} kernels.` : "",
  ].join(" ");
  navigation.show(figure, view);
}

options.addEventListener("change", ({ target: { name, value } }) => name === "last" || changeView({ [name]: value || null }));
followView(render);
