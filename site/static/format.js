// Numbers as text, as model/units.py and report/wording.py write them.
"use strict";

const SCALES = new Map([
  ["seconds", [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]],
  ["bytes", [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]],
]);
// Beyond this a ratio only says that one value is next to nothing.
const LARGEST_RATIO = 1000;
const QUIET = ["inconclusive", "unchanged"];
// In the order of a report.
const VERDICTS = [
  "regressed", "broken", "improved", "fixed", "skipped", "incomparable", "failed", "new", "removed", ...QUIET,
];
const WHOLE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

function withUnit(value, unit, write) {
  const scales = SCALES.get(unit) ?? [[1, unit === "unit" ? "" : unit]];
  const rounded = Math.abs(value.toPrecision(3)) || 1;
  const [divisor, symbol] = scales.find(([least]) => rounded >= least) ?? scales.at(-1);
  return `${write(value / divisor)} ${symbol}`.trim();
}

function formatValue(value, unit) {
  if (value === undefined) return "-";
  const isWhole = (size) => size >= 99.95 && size < 1e9;
  return withUnit(value, unit, (scaled) => (isWhole(Math.abs(scaled)) ? WHOLE_NUMBER.format(scaled) : scaled.toPrecision(3)));
}

// With at most so many digits, and no trailing zeros.
function formatDigits(value, unit, digits) {
  return withUnit(value, unit, (scaled) => Number(scaled.toPrecision(digits)));
}

function formatRatio(ratio) {
  if (ratio >= 2) return ratio <= LARGEST_RATIO ? `${ratio.toFixed(1)}x` : `over ${LARGEST_RATIO}x`;
  const percent = Math.abs(100 * (ratio - 1)).toFixed(1);
  return `${ratio < 1 && Number(percent) ? "-" : "+"}${percent}%`;
}

function formatChange({ ratio, base, head, verdict, unit }) {
  if (ratio === undefined) {
    if (base === undefined || head === undefined || base === head || QUIET.includes(verdict)) return "-";
    if (!base || !head) return base ? "to 0" : "from 0";
    return base < 0 === head < 0 ? "-" : "across 0";
  }
  return formatRatio(ratio) + (ratio < 2 ? "" : unit === "seconds" ? " slower" : " higher");
}

function formatSpeedup(speedup) {
  if (speedup === undefined) return "-";
  if (speedup > LARGEST_RATIO) return `over ${LARGEST_RATIO}x`;
  if (speedup < 1 / LARGEST_RATIO) return `under ${1 / LARGEST_RATIO}x`;
  return `${speedup >= 0.1 && speedup < 10 ? speedup.toFixed(2) : Number(speedup.toPrecision(3))}x`;
}

function caseName({ benchmark, params }) {
  return params.length ? `${benchmark}(${params.map(([name, value]) => `${name}=${value}`).join(", ")})` : benchmark;
}

// On base and head. A side that does not count its calls takes the other's, or else one.
function callsOf({ baseCalls, headCalls }) {
  return [baseCalls ?? headCalls ?? 1, headCalls ?? baseCalls ?? 1];
}
