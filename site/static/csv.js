// A chart's values as CSV.
"use strict";

// A spreadsheet runs a cell that starts like a formula, and in some locales a semicolon starts one.
const FORMULA = String.raw`(?=(?:[^\S\t\n]|")*[-=+@\uff0d\uff1d\uff0b\uff20])`;

function csvCell(text) {
  const safe = text.replaceAll("\r", "\n").replace(RegExp(`(^|[;\t\n])${FORMULA}`, "g"), "$1'");
  return /[",\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function paramsAsJson(selectors) {
  const pairs = [...selectors]
    .filter(([key]) => key.startsWith("p."))
    .map(([key, value]) => `${JSON.stringify(key.slice(2))}: ${JSON.stringify(value)}`);
  return `{${pairs.join(", ")}}`.replace(RegExp(`;${FORMULA}`, "g"), "\\u003b");
}

// The columns of `perfwatch export`, with a row for each commit and series in view.
function toCsv(benchmark, { drawn, commits, range }) {
  const lines = ["commit,date,machine,environment,benchmark,params,unit,status,value"];
  for (const series of drawn) {
    const { machine, environment, unit } = Object.fromEntries(series.selectors);
    const names = [machine, environment, benchmark, paramsAsJson(series.selectors), unit].map(csvCell);
    const results = [
      ...series.positions.map((position, index) => [position, "ok", series.values[index]]),
      ...series.failures.map((position) => [position, "failed", ""]),
    ];
    for (const [position, status, value] of results.sort(([a], [b]) => a - b)) {
      if (position < range[0] || position > range[1]) continue;
      const { hash, date } = commits[position];
      lines.push([csvCell(hash), date, ...names, status, value].join(","));
    }
  }
  return `${lines.join("\n")}\n`;
}
