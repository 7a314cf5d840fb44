// The rows of Compare, from the levels and changes that dashboard/any_commits.py publishes.
// `judged` subtracts them as `Course.between` does, and a test holds the two together.
"use strict";

const EDITED = "the benchmark was edited";

const sum = (numbers) => numbers.reduce((all, one) => all + one, 0);

// The last of a list of [position, value] that starts at `position` or before.
function stateAt(changes, position) {
  return changes.findLast(([from]) => from <= position)?.[1];
}

// Among a testbed's commits, the last up to a position of main, or -1.
function rowUpTo(testbed, position) {
  return testbed.positions.findLastIndex((one) => one <= position);
}

function countUpTo(spans, row) {
  return sum(spans.map(([first, count]) => Math.min(Math.max(row - first + 1, 0), count)));
}

// A series' last result up to a row of its testbed. It has none before its first or after its last.
function resultAt(series, testbed, limit) {
  const kinds = ["measured", "failed", "skipped"].map((status) => [status, series[status] ?? []]);
  if (!kinds.some(([, spans]) => spans.some(([first, count]) => first + count > limit))) return undefined;
  const lasts = kinds.flatMap(([status, spans]) => {
    const span = spans.findLast(([first]) => first <= limit);
    return span ? [{ status, row: Math.min(span[0] + span[1] - 1, limit) }] : [];
  });
  const [found] = lasts.sort((a, b) => b.row - a.row);
  if (found?.status !== "measured") return found;
  const [index, position] = [countUpTo(series.measured, found.row) - 1, testbed.positions[found.row]];
  const level = levelAt(series, position);
  const calls = stateAt(series.calls ?? [], index) || undefined;
  return { ...found, index, position, level, calls, value: series.apart[index] ?? level };
}

function ratioOf(base, head) {
  return base === head ? 1 : base * head > 0 ? head / base : undefined;
}

function logRatio(base, head) {
  return Math.sign(head - base) * Math.abs(Math.log(ratioOf(base, head) ?? 1e6));
}

function judged(series, base, head, settled) {
  const [early, late] = [base, head].sort((a, b) => a.index - b.index);
  const share = ({ start, end }) => Math.max(0, Math.min(late.position, end) - Math.max(early.position, start)) / (end - start);
  const between = (series.moves ?? []).filter(share);
  const sizeOf = (move) => move.size * share(move) * (early === base ? 1 : -1);
  const sizes = between.filter((move) => move.is_comparable && move.confirmed).map(sizeOf);
  const others = between.filter((move) => !move.is_comparable).map(sizeOf);
  const [net, change] = [sum(sizes), logRatio(base.level, head.level) - sum(others)];
  const least = Math.min(...sizes) < 0 && Math.max(...sizes) > 0 ? series.leastNet : series.threshold;
  const levels = { base: base.level, head: head.level, ratio: ratioOf(base.level, head.level), moves: between };
  if (Math.abs(net) > least && Math.abs(change) > series.threshold && change * net > 0) {
    const ratio = levels.ratio && Math.exp(change * Math.sign(base.level));
    return { ...levels, ratio, verdict: change > 0 === Boolean(series.higherIsBetter) ? "improved" : "regressed" };
  }
  if (others.length) return { ...levels, ratio: undefined, verdict: "incomparable" };
  if (series.versions && stateAt(series.versions, early.position) !== stateAt(series.versions, late.position)) {
    return { ...levels, ratio: undefined, verdict: "incomparable", details: [EDITED] };
  }
  const after = countUpTo(series.measured, Infinity) - late.index;
  if (after < settled) {
    return { ...levels, base: base.value, head: head.value, ratio: ratioOf(base.value, head.value), verdict: "inconclusive", isFresh: true, margin: series.margin };
  }
  const hasSpike = [base, head].some(({ level, value }) => value !== level);
  const isWithin = !hasSpike && Math.min(early.index + 1, after) >= series.needed && Math.abs(change) <= series.threshold;
  return { ...levels, verdict: isWithin ? "unchanged" : "inconclusive" };
}

// The verdict where a side has no value.
function withoutValue(base, head) {
  if (!head) return "removed";
  if (head.status === "failed") return base?.status === "failed" ? "failed" : "broken";
  if (head.status === "skipped") return "skipped";
  return !base ? "new" : base.status === "failed" ? "fixed" : "skipped";
}

function rowOf(series, { machine, environment }, base, head) {
  const { benchmark, params = [], unit, higherIsBetter = false, informational } = series;
  const values = { base: base?.value, head: head?.value, baseCalls: base?.calls, headCalls: head?.calls };
  return { benchmark, params, unit, higherIsBetter, informational, machine, environment, ...values };
}

// One testbed at two of its rows.
function rowsBetween(testbed, every, limits, settled) {
  return every.flatMap((series) => {
    const [base, head] = limits.map((limit) => resultAt(series, testbed, limit));
    if (base?.row === head?.row) return [];
    const hasValues = base?.status === "measured" && head?.status === "measured";
    return { ...rowOf(series, testbed, base, head), ...(hasValues ? judged(series, base, head, settled) : { verdict: withoutValue(base, head) }) };
  });
}

// Two testbeds, each a [testbed, its series, its row]. They differ by design, so there are no verdicts.
function rowsAcross(sides) {
  const [before, after] = sides.map(([testbed, every, limit]) => {
    // A row that names its machine's one device is the same row on another.
    const devices = new Set(every.flatMap(({ params = [] }) => params.filter(([name]) => name === "device").map(([, value]) => value)));
    const keyOf = ({ benchmark, params = [], unit }) => JSON.stringify([benchmark, unit, params.filter(([name]) => name !== "device" || devices.size > 1).sort()]);
    const found = every.map((series) => [keyOf(series), { series, result: resultAt(series, testbed, limit) }]);
    return new Map(found.filter(([, { result }]) => result));
  });
  return [...new Map([...before, ...after])].map(([key, { series }]) => {
    const [base, head] = [before, after].map((side) => side.get(key)?.result);
    const row = rowOf(series, sides[1][0], base, head);
    if (base?.status !== "measured" || head?.status !== "measured") return { ...row, verdict: withoutValue(base, head) };
    return { ...row, base: base.level, head: head.level, ratio: ratioOf(base.level, head.level), verdict: "incomparable" };
  });
}
