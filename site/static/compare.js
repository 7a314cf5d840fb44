// compare.html: any two commits of main, or two testbeds.
"use strict";

const DATA = pageData();
const SIDES = ["base", "head"];
const MOST_FINDINGS = 5;
const form = byId("sides");
let commits, index, pages;
let shown = {};

// What the reader asked for cannot be shown. `remedy` is [words, a change of the view].
class Problem extends Error {
  constructor(message, remedy) {
    super(message);
    this.remedy = remedy;
  }
}

const isTime = (row) => row.unit === "seconds" && !row.higherIsBetter;
const isWorse = (row) => ["regressed", "broken"].includes(row.verdict) && !row.informational;
const shortHash = (position) => commits[position].hash.slice(0, 8);

// A tag, a date or a hash. The first two mean the last measured commit up to there.
function findCommit(text) {
  const [, tagged] = index.tags.find(([name]) => name === text) ?? [];
  const unmeasured = `${text} was not measured: this is the last commit before it that was`;
  if (tagged) return { position: tagged[0], note: !tagged[1] && unmeasured };
  if (/^\d{4}-\d\d-\d\d$/.test(text)) {
    const position = commits.findLastIndex(({ day }) => day && day <= text);
    if (position < 0) throw new Problem(`Nothing was measured up to ${text}.`);
    return { position };
  }
  if (["main", "HEAD", "now", "today"].includes(text)) return { position: commits.length - 1, note: DATA.isBehind && unmeasured };
  const found = [...commits.keys()].filter((position) => commits[position].hash.startsWith(text.toLowerCase()));
  if (found.length > 1) throw new Problem(`“${text}” starts ${found.length} measured commits. Give more of the hash.`);
  if (!found.length) throw new Problem(`“${text}” is no measured commit of main, no tag on main, and no date such as 2025-01-31.`);
  return { position: found[0] };
}

function findTestbed(name) {
  const found = index.testbeds.find((testbed) => testbed.name === name);
  if (name && !found) throw new Problem(`Main has no results on “${name}”.`, ["Use every machine", { "base-on": null, "head-on": null }]);
  return found;
}

// By default the last commit and the one before it on its machine. For two testbeds, the last
// commit that both have measured, if there is one.
function choose(view) {
  const named = SIDES.map((side) => findTestbed(view.get(`${side}-on`)));
  const on = [named[0] ?? named[1], named[1] ?? named[0]];
  const [baseText, headText] = SIDES.map((side) => view.get(side)?.trim());
  const measured = new Set(on[0]?.positions);
  const common = on[1]?.positions.findLast((position) => measured.has(position));
  const head = headText || common === undefined ? findCommit(headText || "main") : { position: common };
  const testbeds = on[0] ? [on[0]] : index.testbeds.filter(({ positions }) => positions.includes(head.position));
  const before = Math.max(...testbeds.map((testbed) => testbed.positions[rowUpTo(testbed, head.position) - 1] ?? -1));
  const base = baseText ? findCommit(baseText) : { position: on[0] !== on[1] || before < 0 ? head.position : before };
  return { on, sides: [base, head] };
}

function paragraph(className, ...children) {
  return element("p", { className }, ...children);
}

function listed(names, most = 20) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

// What else differs between two [testbed, position].
function differences(pairs) {
  const found = pairs.flatMap((pair) => {
    const [before, after] = pair.map(([testbed, position]) => stateAt(testbed.states, position));
    return ["facts", "packages"].flatMap((kind) =>
      Object.entries(after[kind])
        .filter(([name, value]) => (before[kind][name] ?? value) !== value)
        .map(([name, value]) => `${name} ${before[kind][name]} → ${value}`),
    );
  });
  return found.length > 0 && paragraph("name", `Not only the code differs: ${listed([...new Set(found)])}.`);
}

async function compareTestbeds({ on, sides }) {
  const limits = on.map((testbed, side) => rowUpTo(testbed, sides[side].position));
  const missing = limits.indexOf(-1);
  if (missing >= 0) throw new Problem(`${on[missing].name} has no result up to ${shortHash(sides[missing].position)}.`);
  const every = await Promise.all(on.map(({ files }) => perfwatch.loadParts(files)));
  const rows = rowsAcross(on.map((testbed, side) => [testbed, every[side], limits[side]]));
  rows.sort((a, b) => !a.ratio - !b.ratio || (howMuchWorse(b) ?? 0) - (howMuchWorse(a) ?? 0));
  const ratios = rows.filter((row) => row.ratio && isTime(row)).map((row) => row.ratio).sort((a, b) => a - b);
  const typical = (ratios[(ratios.length - 1) >> 1] + ratios[ratios.length >> 1]) / 2;
  const size = typical > 0.5 && typical < 2 ? `takes ${formatRatio(typical).slice(1)} ${typical < 1 ? "less" : "more"} time` : `is ${formatRatio(Math.max(typical, 1 / typical))} ${typical < 1 ? "faster" : "slower"}`;
  const [before, after] = on.map((testbed) => (on[0].machine === on[1].machine ? testbed.environment : testbed.machine));
  const above = [
    paragraph("headline name", ratios.length ? `${after} ${size} than ${before}, in the median of ${counted(ratios.length, "timed row")}` : "The two have no timed row in common"),
    paragraph("muted", "Between machines or environments there are ratios of their levels, and no verdicts."),
    differences([on.map((testbed, side) => [testbed, sides[side].position])]),
  ];
  return { rows, above, names: on.map(({ name }) => name) };
}

// Each testbed with its own last results up to the two sides.
async function compareCommits({ on, sides }) {
  const positions = sides.map(({ position }) => position);
  const asked = (on[0] ? [on[0]] : index.testbeds).map((testbed) => ({ testbed, limits: positions.map((one) => rowUpTo(testbed, one)) }));
  const whyNot = ({ limits }) => (limits.includes(-1) ? "up to the earlier side" : limits[0] === limits[1] ? "between the two" : "");
  const leftOut = [...new Set(asked.map(whyNot))].filter(Boolean).map((why) => {
    const byMachine = Map.groupBy(asked.filter((one) => whyNot(one) === why), ({ testbed }) => testbed.machine);
    const names = [...byMachine].map(([machine, own]) => {
      const isWhole = own.length === index.testbeds.filter((testbed) => testbed.machine === machine).length;
      return isWhole ? machine : `${machine} (${own.map(({ testbed }) => testbed.environment).join(", ")})`;
    });
    return `Left out, with no result ${why}: ${listed(names)}.`;
  });
  const used = asked.filter((one) => !whyNot(one));
  if (!used.length) {
    const [before, after] = positions.map((position) => index.testbeds.find((one) => one.positions.includes(position)).name);
    const remedy = on[0] ? ["Use every machine", { "base-on": null, "head-on": null }] : ["Compare the machines, without verdicts", { "base-on": before, "head-on": after }];
    throw new Problem(["Nothing can be compared.", ...leftOut].join(" "), on[0] || before !== after ? remedy : undefined);
  }
  const tables = await Promise.all(used.map(async ({ testbed, limits }) => rowsBetween(testbed, await perfwatch.loadParts(testbed.files), limits, index.settled)));
  const size = (row) => Math.abs(howMuchWorse(row) ?? 0);
  const rows = tables.flat().sort((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || size(b) - size(a));
  const hashes = positions.map(shortHash);
  const paired = index.paired[positions.map((position) => commits[position].hash).join(" ")];
  const fresh = rows.filter((row) => row.isFresh).length;
  return {
    rows,
    names: hashes,
    hasVerdicts: true,
    above: [
      ...used.map(({ testbed }, at) => total(testbed, tables[at], used.length > 1)),
      paired && paragraph("notice", "These two were also measured in pairs, which sees more: ", link(paired, "see that comparison"), "."),
      differences(used.map(({ testbed }) => positions.map((position) => [testbed, position]))),
      ...leftOut.map((words) => paragraph("muted name", words)),
    ],
    below: [
      paragraph("muted", "A row has its series' level at both sides. It has regressed or improved if the history has steps or drifts between them."),
      fresh > 0 && paragraph("muted", ...withCode(`Of ${counted(fresh, "row")} the later value is too new for the history to tell, and is given as measured. \`perfwatch compare ${hashes.join(" ")}\` judges those against the run-to-run noise.`)),
    ],
  };
}

// An application's time in all calls of its timers.
function total(testbed, rows, isNamed) {
  const timers = rows.filter((row) => isTime(row) && (row.baseCalls || row.headCalls) && !testbed.outsideTotal.includes(row.benchmark));
  const [base, head] = SIDES.map((side, at) => sum(timers.map((row) => (row[side] ?? 0) * callsOf(row)[at])));
  if (!(base > 0 && head > 0) || timers.some(({ verdict }) => ["broken", "fixed", "skipped"].includes(verdict))) return undefined;
  const change = formatChange({ ratio: head / base, unit: "seconds" });
  return paragraph("total name", `${isNamed ? `${testbed.name}: ` : ""}Total time ${change}: ${formatValue(base, "seconds")} → ${formatValue(head, "seconds")}.`);
}

function hasJump(row) {
  return row.isFresh && row.moves.some((move) => !move.confirmed);
}

// As in `compare`, what was not measured, or could hide a large slowdown, gives no good news.
function answer(rows, isUnmeasured) {
  const [worse, jumps] = [rows.filter(isWorse), rows.filter(hasJump)];
  const deciding = rows.filter((row) => !row.informational);
  const tally = VERDICTS.map((verdict) => [deciding.filter((row) => row.verdict === verdict).length, verdict]);
  const parts = [...tally, [rows.length - deciding.length, "informational"]].filter(([number]) => number).map((part) => part.join(" "));
  const has = (verdict) => deciding.some((row) => row.verdict === verdict);
  const fine = has("inconclusive") ? "No regression found" : has("unchanged") || has("improved") ? "No regression" : "No verdict";
  const couldHide = (row) => row.isFresh && howMuchWorse(row) > (hasJump(row) ? 0 : index.usefulBound - row.margin);
  const isInDoubt = isUnmeasured || deciding.some(couldHide);
  const finding = (row) =>
    element(
      "li",
      {},
      element("span", { className: "size regressed" }, formatChange(row) === "-" ? row.verdict : formatChange(row)),
      element("span", { className: "name" }, ...breakable(row.name), element("small", {}, ...joined((row.moves ?? []).map((move) => link(move.incident, move.words))))),
      element("span", { className: "value" }, `${formatValue(row.base, row.unit)} → ${formatValue(row.head, row.unit)}${row.headCalls ? " a call" : ""}`),
    );
  return [
    paragraph(`headline ${worse.length ? "regressed" : ""}`, `${worse.length ? "Worse" : isInDoubt ? "No verdict" : fine}: ${parts.join(", ") || "no benchmarks"}`),
    worse.length > 0 && element("ul", { className: "findings" }, ...worse.slice(0, MOST_FINDINGS).map(finding)),
    worse.length > MOST_FINDINGS && paragraph("", link("#rows", `${(worse.length - MOST_FINDINGS).toLocaleString("en")} more in the table`)),
    jumps.length > 0 && paragraph("notice", `Not yet confirmed: ${listed(jumps.map((row) => `${row.name} ${formatChange(row)}`), 3)}.`),
  ];
}

// As `reference = "variant=naive"` has it: each row against head's row with that value.
function addReference(rows) {
  const [parameter, value] = index.reference ?? [];
  const identity = (row, params = row.params) => JSON.stringify([row.benchmark, params.toSorted(), row.machine, row.environment, row.unit]);
  const heads = new Map(rows.map((row) => [identity(row), row.head]));
  for (const row of rows.filter(({ params }) => params.some(([name]) => name === parameter))) {
    row.reference = heads.get(identity(row, row.params.map(([name, own]) => [name, name === parameter ? value : own])));
    if (row.reference > 0 && row.head > 0) row.speedup = row.higherIsBetter ? row.head / row.reference : row.reference / row.head;
  }
}

async function compare(choice) {
  const { rows, names, hasVerdicts, above, below } = await (choice.on[0] === choice.on[1] ? compareCommits : compareTestbeds)(choice);
  const places = ["machine", "environment"].filter((key) => rows.some((row) => row[key] !== rows[0][key]));
  for (const row of rows) row.name = caseName(row) + (places.length ? ` [${places.map((key) => row[key]).join(", ")}]` : "");
  addReference(rows);
  const data = {
    base: names[0],
    heads: [{ name: names[1], colour: "var(--head)" }],
    reference: index.reference?.join("="),
    rows: rows.map((row) => ({ ...row, side: 0, params: Object.fromEntries(row.params), isFinding: !QUIET.includes(row.verdict) || hasJump(row) })),
  };
  return { above: [...(hasVerdicts ? answer(rows, choice.sides[1].note) : []), ...above], below, data };
}

function showChoice(view, choice) {
  SIDES.forEach((side, at) => {
    const chosen = choice?.sides[at];
    const commit = commits[chosen?.position];
    form[side].value = view.get(side) ?? commit?.hash.slice(0, 8) ?? "";
    form[`${side}-on`].value = view.get(`${side}-on`) ?? "";
    byId(`${side}-commit`).replaceChildren(...(commit ? joined([commitLink(commit, DATA.links), commit.day, commit.subject, chosen.note]) : []));
  });
}

async function render(view) {
  const asked = JSON.stringify(SIDES.flatMap((side) => [view.get(side), view.get(`${side}-on`)]));
  if (asked === shown.asked) return shown.table?.show(view);
  const mine = (shown = { asked });
  let choice, found;
  byId("answer").ariaBusy = "true";
  try {
    found = await compare((choice = choose(view)));
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    const [words, change] = error.remedy ?? [];
    found = { above: [paragraph("notice", error.message, words && " ", words && link(`#${viewWith(change)}`, words))] };
  }
  if (shown !== mine) return;
  showChoice(view, choice);
  byId("answer").replaceChildren(...found.above.filter(Boolean));
  byId("answer").ariaBusy = "false";
  byId("remarks").replaceChildren(...(found.below ?? []).filter(Boolean));
  byId("rows").replaceChildren();
  shown.table = found.data && new ComparisonTable(byId("rows"), found.data, pages);
  shown.table?.show(currentView());
}

function ask(entries) {
  changeView({ ...entries, verdict: null, rows: null }, { isStep: true });
}

(async () => {
  let news;
  [commits, index, news] = await Promise.all([loadCommits(DATA.commits), perfwatch.load(DATA.index), perfwatch.load(DATA.news)]);
  pages = new Map(news.benchmarks);
  for (const testbed of index.testbeds) testbed.name = `${testbed.machine}, ${testbed.environment}`;
  byId("tags").append(...index.tags.toSorted(([, a], [, b]) => b[0] - a[0]).map(([value]) => element("option", { value })));
  for (const select of form.querySelectorAll("select")) {
    select.append(...index.testbeds.map(({ name }) => element("option", { value: name }, name)));
    select.hidden = index.testbeds.length < 2;
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target: { name, value } }) => ask({ [name]: value || null }));
  byId("swap").addEventListener("click", () => {
    const [base, head, baseOn, headOn] = [...SIDES, "base-on", "head-on"].map((name) => form[name].value || null);
    ask({ base: head, head: base, "base-on": headOn, "head-on": baseOn });
  });
  await followView(render);
})();
