// A benchmark's data: its series' values, and their levels.
// A position counts main's measured commits.
"use strict";

// Values are little-endian doubles in base 64.
function unpack(points, older = "") {
  const text = atob(older) + atob(points.values);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const doubles = new DataView(bytes.buffer);
  const positions = [];
  for (const [first, count] of points.spans) {
    for (let offset = 0; offset < count; offset++) positions.push(first + offset);
  }
  const values = positions.map((_, index) => doubles.getFloat64(8 * index, true));
  return { ...points, positions, values };
}

async function withValues(series) {
  const files = await Promise.all(series.files.map((path) => perfwatch.load(path)));
  if (!series.values) Object.assign(series, unpack(...files.map((file) => file[series.slot])));
  return series;
}

async function loadCommits(path) {
  const commits = await perfwatch.load(path);
  return commits.map(([hash, date, subject, pullRequest]) => ({
    hash,
    date: date ?? "",
    day: date?.slice(0, 10) ?? "",
    subject,
    pullRequest,
  }));
}

function valueAt(series, position) {
  return series.values[series.positions.indexOf(position)];
}

function levelAt({ knots, levels }, position) {
  const next = knots.findIndex((knot) => knot >= position);
  if (next <= 0) return levels.at(next);
  const share = (position - knots[next - 1]) / (knots[next] - knots[next - 1]);
  return levels[next - 1] + share * (levels[next] - levels[next - 1]);
}
