// compare.html: any two measured commits of main, or two testbeds at one commit.
"use strict";

const DATA = pageData();
const SIDES = ["base", "head"];
const MOST_FINDINGS = 5;
const form = byId("sides");
let commits, main, pages;
let shown = {};

// What the reader asked for cannot be shown. `remedy` is [words, a change of the view].
class Problem extends Error {
  constructor(message, remedy) {
    super(message);
    this.remedy = remedy;
  }
}

const shortHash = (position) => commits[position].hash.slice(0, 8);

// A tag, a date or a hash. The first two mean the last commit up to there that `isMeasured`.
function findCommit(text, isMeasured) {
  const upTo = (end) => commits.findLastIndex((_, position) => position <= end && isMeasured(position));
  const [, tagged] = main.index.tags.find(([name]) => name === text) ?? [];
  if (tagged) {
    const position = upTo(tagged[0]);
    if (position < 0) throw new Problem(`Nothing was measured up to ${text}.`);
    return { position, note: position === tagged[0] && tagged[1] ? "" : `${text} was not measured: this is the last commit before it that was` };
  }
  if (/^\d{4}-\d\d-\d\d$/.test(text)) {
    const position = commits.findLastIndex(({ day }, at) => day && day <= text && isMeasured(at));
    if (position < 0) throw new Problem(`Nothing was measured up to ${text}.`);
    return { position };
  }
  if (["main", "HEAD"].includes(text)) return { position: upTo(Infinity) };
  const found = [...commits.keys()].filter((position) => commits[position].hash.startsWith(text.toLowerCase()));
  if (found.length > 1) throw new Problem(`“${text}” starts ${found.length} measured commits. Give more of the hash.`);
  if (!found.length) throw new Problem(`“${text}” is no measured commit of main, no tag on main, and no date such as 2025-01-31.`);
  return { position: found[0] };
}

function findTestbed(name) {
  const found = main.testbeds.find((testbed) => testbed.name === name);
  if (name && !found) throw new Problem(`Main has no results on “${name}”.`, ["Use every machine", { "base-on": null, "head-on": null }]);
  return found;
}

// By default the last two commits, or for two testbeds the last one that both have measured.
function choose(view) {
  const named = SIDES.map((side) => findTestbed(view.get(`${side}-on`)));
  const on = [named[0] ?? named[1], named[1] ?? named[0]];
  const isOn = (testbed) => (position) => !testbed || testbed.measured.has(position);
  const [baseText, headText] = SIDES.map((side) => view.get(side)?.trim());
  const common = commits.findLastIndex((_, position) => on.every((testbed) => isOn(testbed)(position)));
  const head = headText || common < 0 ? findCommit(headText || "main", isOn(on[1])) : { position: common };
  const alike = (position) => (on[0] ? [on[0]] : main.testbeds.filter((one) => isOn(one)(head.position))).some((one) => isOn(one)(position));
  const before = commits.findLastIndex((_, position) => position < head.position + (on[0] !== on[1]) && alike(position));
  const base = baseText ? findCommit(baseText, alike) : { position: before < 0 ? head.position : before };
  return { on, common, sides: [base, head] };
}

// Like with like. Failing that, another environment of the same machine, as `compare` does.
function pairTestbeds({ on, common, sides }) {
  const [before, after] = sides.map(({ position }) => main.testbeds.filter((testbed) => testbed.measured.has(position)));
  const missing = [before, after].findIndex((found, side) => on[side] && !found.includes(on[side]));
  if (missing >= 0) {
    const hash = commits[common]?.hash.slice(0, 12);
    const remedy = on[0] !== on[1] && hash ? ["Use the last commit that both have measured", { base: hash, head: hash }] : undefined;
    throw new Problem(`${shortHash(sides[missing].position)} was not measured on ${on[missing].name}.`, remedy);
  }
  if (on[0] !== on[1]) return [on];
  const alike = after.filter((testbed) => before.includes(testbed)).map((testbed) => [testbed, testbed]);
  const near = after.map((testbed) => [before.find(({ machine }) => [testbed.machine, "unknown"].includes(machine) || testbed.machine === "unknown"), testbed]);
  const pairs = alike.length ? alike : near.filter(([base]) => base);
  if (pairs.length) return pairs;
  const remedy = ["Compare the machines, without verdicts", { "base-on": before[0].name, "head-on": after[0].name }];
  throw new Problem("No machine has measured both commits.", remedy);
}

function paragraph(className, ...children) {
  return element("p", { className }, ...children);
}

// Machines differ by design, so they get ratios and no verdicts.
function machinesAnswer(rows, [before, after]) {
  for (const row of rows.filter((one) => one.verdict === "incomparable" && !one.baseUnit && one.base > 0 && one.head > 0)) {
    Object.assign(row, { ratio: row.head / row.base, reason: undefined });
  }
  rows.sort((a, b) => !a.ratio - !b.ratio || (howMuchWorse(b) ?? 0) - (howMuchWorse(a) ?? 0));
  const timed = rows.filter((row) => row.ratio && isTime(row));
  const typical = median(timed.map((row) => row.ratio));
  const size = typical > 0.5 && typical < 2 ? `takes ${formatRatio(typical).slice(1)} ${typical < 1 ? "less" : "more"} time` : `is ${formatRatio(Math.max(typical, 1 / typical))} ${typical < 1 ? "faster" : "slower"}`;
  return [
    paragraph("headline name", timed.length ? `${after.testbed.machine} ${size} than ${before.testbed.machine}, in the median of ${counted(timed.length, "timed row")}` : "The two machines have no timed row in common"),
    paragraph("muted", "Between machines there are ratios, and no verdicts."),
  ];
}

function answer(verdicts) {
  const worse = verdicts.rows.filter(isWorse);
  const finding = (row) =>
    element(
      "li",
      {},
      element("span", { className: "size regressed" }, formatChange(row) === "-" ? row.verdict : formatChange(row)),
      element("span", { className: "name" }, ...breakable(row.name)),
      element("span", { className: "value" }, `${formatValue(row.base, row.unit)} → ${formatValue(row.head, row.unit)}${row.headCalls ? " a call" : ""}`),
    );
  const total = (one) => {
    const [where, bounds] = [verdicts.totals.length > 1 ? `${one.testbed.name}: ` : "", one.interval ? ` (${one.interval.map(formatRatio).join(" to ")})` : ""];
    const words = `${where}Total time ${formatChange(one)}${bounds}, ${one.verdict}: ${formatValue(one.base, one.unit)} → ${formatValue(one.head, one.unit)}.`;
    return paragraph(`total name ${isWorse(one) ? "regressed" : ""}`, words);
  };
  const [obstacle] = verdicts.rows.filter((row) => row.verdict === "incomparable");
  return [
    paragraph(`headline ${verdicts.gotWorse ? "regressed" : ""}`, verdicts.headline),
    verdicts.shortfall && paragraph("notice", `Incomplete: ${joined([verdicts.shortfall, obstacle?.reason], "; ").join("")}.`),
    worse.length > 0 && element("ul", { className: "findings" }, ...worse.slice(0, MOST_FINDINGS).map(finding)),
    worse.length > MOST_FINDINGS && paragraph("muted", `${(worse.length - MOST_FINDINGS).toLocaleString("en")} more in the table`),
    ...verdicts.totals.map(total),
  ];
}

// What else differs between the sides, and how the verdicts came about.
function remarks(pairs, command) {
  const moved = pairs.flatMap(([before, after]) => ["facts", "packages"].flatMap((kind) => differences(before[kind], after[kind])));
  return {
    above: [
      moved.length > 0 && paragraph("name", `Not only the code differs: ${[...new Set(moved)].join(", ")}.`),
      command && pairs.flat().some((side) => side.lacksDetails) &&
        paragraph("notice", ...withCode(`Of commits this old, this page has each row's median only. \`${command}\` also uses their repeats, samples and call counts, and may judge otherwise.`)),
    ],
    below: [
      command && paragraph("muted", ...withCode(`The sides were not measured in pairs, so the intervals allow for run-to-run noise, as in \`${command}\`. \`perfwatch continuous\` sees smaller changes.`)),
    ],
  };
}

// As `reference = "variant=naive"` has it: each row against head's row with that value.
function addReference(rows) {
  const [parameter, value] = main.index.reference ?? [];
  const identity = (row, params = row.params) => `${keyOf({ ...row, params })} ${row.machine} ${row.environment} ${row.unit}`;
  const heads = new Map(rows.map((row) => [identity(row), row.head]));
  for (const row of rows.filter(({ params }) => params.some(([name]) => name === parameter))) {
    row.reference = heads.get(identity(row, row.params.map(([name, own]) => [name, name === parameter ? value : own])));
    if (row.reference > 0 && row.head > 0) row.speedup = row.higherIsBetter ? row.head / row.reference : row.reference / row.head;
  }
}

async function compare(choice) {
  const { on, sides } = choice;
  const isOfCommits = on[0] === on[1];
  const paired = isOfCommits && main.index.paired[sides.map(({ position }) => commits[position].hash).join(" ")];
  if (paired) return { above: [paragraph("headline", "These two were measured in pairs, which sees more: ", link(paired, "see that comparison"), ".")] };
  const pairs = await Promise.all(pairTestbeds(choice).map((pair) => Promise.all(pair.map((testbed, side) => main.side(testbed, sides[side].position)))));
  const verdicts = new Verdicts(main, pairs);
  // All testbeds are judged together, as `compare` judges them, even if only one is shown.
  if (on[1] && pairs.length > 1) {
    verdicts.rows = verdicts.rows.filter(({ machine, environment }) => `${machine}, ${environment}` === on[1].name);
    verdicts.totals = verdicts.totals.filter(({ testbed }) => testbed === on[1]);
  }
  const { rows } = verdicts;
  const places = ["machine", "environment"].filter((key) => rows.some((row) => row[key] !== rows[0][key]));
  for (const row of rows) row.name = caseName(row) + (places.length ? ` [${places.map((key) => row[key]).join(", ")}]` : "");
  addReference(rows);
  const isOfMachines = !isOfCommits && on[0].machine !== on[1].machine;
  const said = isOfMachines ? machinesAnswer(rows, pairs[0]) : answer(verdicts);
  const hashes = sides.map(({ position }) => shortHash(position));
  const { above, below } = remarks(pairs, isOfCommits && `perfwatch compare ${hashes.join(" ")}`);
  const [base, head] = isOfCommits ? hashes : on.map(({ name }) => name);
  const data = {
    base,
    heads: [{ name: head, colour: "var(--head)" }],
    reference: main.index.reference?.join("="),
    rows: rows.map((row) => ({ ...row, side: 0, params: Object.fromEntries(row.params), isFinding: !QUIET.includes(row.verdict), details: row.reason ? [row.reason] : [] })),
  };
  return { above: [...said, ...above], below, data };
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
  changeView({ ...entries, verdict: null }, { isStep: true });
}

(async () => {
  let index, news;
  [commits, index, news] = await Promise.all([loadCommits(DATA.commits), perfwatch.load(DATA.index), perfwatch.load(DATA.news)]);
  [main, pages] = [new MainResults(index), new Map(news.benchmarks)];
  byId("tags").append(...index.tags.toSorted(([, a], [, b]) => b[0] - a[0]).map(([value]) => element("option", { value })));
  for (const select of form.querySelectorAll("select")) {
    select.append(...main.testbeds.map(({ name }) => element("option", { value: name }, name)));
    select.hidden = main.testbeds.length < 2;
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", ({ target: { name, value } }) => ask({ [name]: value || null }));
  byId("swap").addEventListener("click", () => {
    const [base, head, baseOn, headOn] = [...SIDES, "base-on", "head-on"].map((name) => form[name].value || null);
    ask({ base: head, head: base, "base-on": headOn, "head-on": baseOn });
  });
  await followView(render);
})();
