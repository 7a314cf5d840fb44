// Choosing commits on a chart of main's history, and zooming: by mouse, finger and keyboard.
"use strict";

// In pixels: how far a click may move, and how far from a triangle it may land.
const MOST_SLIP = 6;
const REACH = { mouse: 12, touch: 22 };
const DOUBLE_CLICK_MS = 400;
const WHOLE_RANGE = { last: null, from: null, to: null };

// The range and the commits that the address asks for. `measured` are the positions with results.
function placeIn(view, commits, measured) {
  const unknown = [];
  const positionOf = (key) => {
    const found = view.get(key) ? commits.findIndex(({ hash }) => hash.startsWith(view.get(key).toLowerCase())) : undefined;
    if (found < 0) unknown.push(view.get(key));
    return found < 0 ? undefined : found;
  };
  const chosen = positionOf("commit");
  const first = positionOf("from") ?? measured.at(-Number(view.get("last"))) ?? measured[0];
  const ends = [first, positionOf("to") ?? measured.at(-1), chosen ?? first];
  const range = [Math.min(...ends), Math.max(...ends)];
  const other = positionOf("other");
  const problem = unknown.length ? `Main has no measured commit “${unknown.join("” or “")}”.` : "";
  return { commits, measured, range, position: chosen ?? range[1], isChosen: chosen !== undefined, other, problem };
}

class Navigation {
  // `redraw` is for a change of size.
  constructor(links, redraw) {
    Object.assign(this, { links, chart: byId("chart") });
    this.chart.addEventListener("pointerdown", (event) => this.press(event));
    this.chart.addEventListener("pointerup", (event) => this.released(event));
    this.chart.addEventListener("lostpointercapture", () => this.letGo());
    this.chart.addEventListener("pointermove", (event) => this.hovered(event));
    this.chart.addEventListener("pointerleave", () => (byId("tip").hidden = true));
    this.chart.addEventListener("keydown", (event) => this.keyPressed(event));
    byId("earlier").addEventListener("click", () => this.selectNext(this.figure.measured, -1));
    byId("later").addEventListener("click", () => this.selectNext(this.figure.measured, 1));
    byId("range").addEventListener("change", ({ target }) => {
      const first = this.figure.measured.at(-Number(target.value)) ?? 0;
      this.zoom({ ...WHOLE_RANGE, last: target.value || null }, [first, Infinity]);
    });
    new ResizeObserver(() => this.figure && redraw()).observe(this.chart);
  }

  show(figure, view) {
    this.figure = figure;
    this.showRange(view);
    this.showCommit();
    this.chart.replaceChildren(figure.draw());
  }

  showRange(view) {
    const inputs = [...byId("range").elements];
    const isZoomed = view.has("from") || view.has("to");
    for (const input of inputs) {
      input.checked = !isZoomed && input.value === (view.get("last") ?? "");
      input.parentElement.hidden = !input.checked && Number(input.value) >= this.figure.measured.length;
    }
    byId("range").hidden = !isZoomed && inputs.filter((input) => !input.parentElement.hidden).length < 2;
  }

  showCommit() {
    const { commits, measured, position, other, marks, drawn } = this.figure;
    const commit = commits[position];
    const pulls = this.links.pull_requests;
    const steps = this.figure.steps().filter((step) => step.position === position);
    const about = [
      commitLink(commit, this.links),
      element("span", { className: "nowrap" }, commit.day),
      commit.pullRequest && link(pulls && pulls + commit.pullRequest, `pull request ${commit.pullRequest}`),
      commit.subject,
      ...new Map(steps.filter(({ where }) => where).map(({ page, where }) => [page, link(perfwatch.root + page, where)])).values(),
      ...marks.filter((mark) => mark.position === position).map(({ text }) => text),
    ];
    byId("commit").replaceChildren(...joined(about));
    const isPair = other !== undefined && other !== position;
    // Each machine has its own commit before this one: that of the series which was clicked counts.
    const hasResult = (series) => drawn.includes(series) && (series.positions.includes(position) || series.failures.includes(position));
    const series = [this.clickedSeries, steps[0]?.series, ...drawn].find(hasResult);
    const partner = isPair ? other : (series?.positions ?? measured).findLast((one) => one < position);
    const testbed = isPair ? drawn.every((one) => one.testbed === drawn[0].testbed) && drawn[0]?.testbed : series?.testbed;
    const on = testbed ? { "base-on": testbed, "head-on": testbed } : {};
    const [base, head] = [Math.min(partner, position), Math.max(partner, position)].map((one) => commits[one]?.hash.slice(0, 12));
    const words = isPair ? `Compare ${base.slice(0, 8)} with ${head.slice(0, 8)}` : "Compare it with the one before";
    const compare = base && link(`${perfwatch.root}compare.html#${new URLSearchParams({ base, head, ...on })}`, words);
    byId("pair").replaceChildren(...joined([compare, !isPair && "choose two commits, one after the other, to compare those"]));
  }

  hashAt(position) {
    const { commits } = this.figure;
    return commits[Math.max(0, Math.min(commits.length - 1, position))].hash.slice(0, 12);
  }

  // A chosen commit that the new range lacks is let go.
  zoom(entries, [first, last]) {
    const { position } = this.figure;
    changeView({ ...entries, ...((position < first || position > last) && { commit: null }) }, { isStep: true });
  }

  // A zoomed chart moves along, so that the chosen commit stays in view.
  select(position, more = {}) {
    if (position === undefined) return;
    const [first, last] = this.figure.range;
    const shift = Math.min(position - first, 0) + Math.max(position - last, 0);
    const moved = shift && { last: null, from: this.hashAt(first + shift), to: this.hashAt(last + shift) };
    changeView({ commit: this.hashAt(position), ...moved, ...more });
  }

  selectNext(positions, direction) {
    const ordered = positions.toSorted((a, b) => direction * (a - b));
    this.select(ordered.find((position) => direction * (position - this.figure.position) > 0));
  }

  // In pixels from the plot's top left corner.
  placeOf({ clientX, clientY }) {
    const box = this.chart.querySelector(".plot").getBoundingClientRect();
    return [clientX - box.left, clientY - box.top];
  }

  press(event) {
    if (!this.figure || event.button) return;
    this.pressed = event;
    this.chart.setPointerCapture(event.pointerId);
  }

  letGo() {
    this.pressed = undefined;
    this.chart.querySelector(".dragged")?.removeAttribute("width");
  }

  // Its left and right end, if the pointer is in a drag. On a touch screen that scrolls the page.
  dragged(event) {
    if (!this.pressed || event.pointerType === "touch") return undefined;
    const [left, right] = [this.pressed, event].map((end) => this.placeOf(end)[0]).sort((a, b) => a - b);
    return right - left > MOST_SLIP ? [left, right] : undefined;
  }

  hovered(event) {
    if (!this.figure || event.pointerType === "touch") return;
    const [tip, shade] = [byId("tip"), this.chart.querySelector(".dragged")];
    const [from, to] = this.dragged(event) ?? [0, 0];
    shade.setAttribute("x", from);
    shade.setAttribute("width", to - from);
    const point = from === to && this.figure.pointAt(this.placeOf(event), REACH.mouse);
    tip.hidden = !point;
    if (!point) return;
    tip.replaceChildren(...this.figure.tooltip(point));
    tip.style.left = "0";
    const left = event.clientX + 14 + tip.offsetWidth < innerWidth ? event.clientX + 14 : event.clientX - 14 - tip.offsetWidth;
    Object.assign(tip.style, { left: `${Math.max(left, 0)}px`, top: `${event.clientY + 14}px` });
  }

  released(event) {
    const { pressed, clicked, figure } = this;
    const isNear = (other) => other && Math.hypot(other.clientX - event.clientX, other.clientY - event.clientY) <= MOST_SLIP;
    if (!pressed) return;
    this.chart.focus({ preventScroll: true });
    const ends = this.dragged(event)?.map((x) => Math.round(figure.positionAt(x)));
    if (ends) this.zoom({ last: null, from: this.hashAt(ends[0]), to: this.hashAt(ends[1]) }, ends);
    if (!isNear(pressed)) return;
    this.clicked = event;
    if (isNear(clicked) && event.timeStamp - clicked.timeStamp < DOUBLE_CLICK_MS) {
      if (Object.keys(WHOLE_RANGE).some((key) => currentView().has(key))) changeView(WHOLE_RANGE, { isStep: true });
      return;
    }
    const { position, series } = figure.pointAt(this.placeOf(event), REACH[event.pointerType] ?? REACH.mouse) ?? {};
    this.clickedSeries = series;
    this.select(position, figure.isChosen && position !== figure.position ? { other: this.hashAt(figure.position) } : {});
  }

  keyPressed(event) {
    const { figure } = this;
    const steps = () => figure.steps().map(({ position }) => position);
    const action = {
      ArrowLeft: () => this.selectNext(figure.measured, -1),
      ArrowRight: () => this.selectNext(figure.measured, 1),
      ArrowUp: () => this.selectNext(steps(), -1),
      ArrowDown: () => this.selectNext(steps(), 1),
      Home: () => this.select(figure.measured[0]),
      End: () => this.select(figure.measured.at(-1)),
      Enter: () => changeView({ other: this.hashAt(figure.position) }),
    }[event.key];
    if (!action || !figure || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
