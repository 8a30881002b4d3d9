// The view of systems: their times over the last frames, and the tier that runs each.

import { h, patch, svg } from "./dom.js";
import { canChange, change, game, go, place } from "./state.js";
import { empty, icon, listing } from "./widgets.js";

/** @import { Get, System, View } from "../shapes" */

const FRAMES = 240;
/** This many of the slowest systems have a colour of their own in the plot. */
const COLOURED = 6;

/** @param {number[]} times */
const mean = (times) => times.reduce((sum, time) => sum + time, 0) / (times.length || 1);

/** @param {number} ms */
const time = (ms) => ms.toFixed(ms < 10 ? 3 : 1);

/**
 * Returns the outline of the area between two series, whose last values lie at the right edge.
 * @param {number[]} upper
 * @param {number[]} lower
 * @param {number} top the value at the top edge
 */
function area(upper, lower, top) {
  /** @type {(value: number, i: number) => string} */
  const point = (value, i) => `${FRAMES - upper.length + i},${(100 - (100 * Math.min(value, top)) / top).toFixed(1)}`;
  return [...upper.map(point), ...upper.map((_, i) => point(lower[i] ?? 0, i)).reverse()].join(" ");
}

/**
 * @param {string} name
 * @param {SVGElement[]} shapes
 */
function plot(name, shapes) {
  return svg(
    "svg",
    { class: name, viewBox: `0 0 ${FRAMES - 1} 100`, preserveAspectRatio: "none", "aria-hidden": true },
    shapes,
  );
}

/**
 * @param {System[]} systems
 * @param {string[]} slowest the names of those that have a colour
 */
function drawFramePlot(systems, slowest) {
  const length = Math.max(0, ...systems.map(({ times }) => times.length));
  const groups = [
    ...slowest.map((name) => systems.filter((system) => system.name === name)),
    systems.filter(({ name }) => !slowest.includes(name)),
  ];
  const sums = [Array(length).fill(0)];
  for (const group of groups) {
    const add = (/** @type {number} */ below, /** @type {number} */ i) =>
      group.reduce((sum, { times }) => sum + (times[i - length + times.length] ?? 0), below);
    sums.push(sums[sums.length - 1].map(add));
  }
  const totals = sums[sums.length - 1];
  const peak = Math.max(...totals, 0.001);
  // A rare spike is cut off, since it would flatten the rest.
  const usual = Math.max(1.25 * ([...totals].sort((a, b) => b - a)[Math.floor(length / 40)] ?? 0), 0.001);
  const unit = 10 ** Math.floor(Math.log10(usual));
  const top = unit * ([1, 2, 5].find((step) => step * unit >= usual) ?? 10);
  const areas = groups.map((_, i) =>
    svg("polygon", { class: i < slowest.length ? `c${i}` : "", points: area(sums[i + 1], sums[i], top) }),
  );
  return h(
    "figure",
    { "data-key": "plot" },
    h(
      "figcaption",
      {},
      h("strong", {}, `${time(mean(totals))} ms`),
      ` of systems in a frame, and at most ${time(peak)} ms, over the last ${length} frames`,
    ),
    h("div", { class: "frame-plot" }, plot("stack", areas), h("span", {}, `${Number(top.toPrecision(1))} ms`)),
  );
}

/** @param {System} system */
function describeReason({ reason = "", share = 0 }) {
  return share > 0 && share < 1 ? `${reason} (${Number((100 * share).toPrecision(2))}% of entities)` : reason;
}

/**
 * @param {System} system
 * @param {number} colour its position among the slowest, or -1
 * @param {number} total the mean time of all systems
 */
function drawSystem(system, colour, total) {
  const { name, enabled, failed, times, source, path } = system;
  const isOpen = place().system === name;
  const isOn = enabled && !failed;
  const onchange = () => change("edit", { action: isOn ? "disable" : "enable", system: name });
  const toggle = () => go({ system: isOpen ? "" : name }, "replace");
  const peak = Math.max(...times, 0);
  const shape = svg("polygon", {
    class: colour < 0 ? "" : `c${colour}`,
    points: area(times, [], Math.min(peak, 4 * mean(times)) || 1),
  });
  const row = h(
    "tr",
    { "data-key": name, class: `${isOn ? "" : "off"} ${game.status?.next_system === name ? "selected" : ""}` },
    h(
      "td",
      {},
      h("input", { type: "checkbox", "aria-label": `Run ${name}`, checked: isOn, disabled: !canChange(), onchange }),
    ),
    h(
      "td",
      {},
      h("button", { class: "quiet name", "aria-expanded": isOpen, onclick: toggle }, icon("right"), h("bdi", {}, name)),
      failed && h("span", { class: "badge error" }, "failed"),
      game.status?.next_system === name && h("span", { class: "badge" }, "next"),
    ),
    h("td", {}, plot("spark", [shape])),
    h("td", { class: "numeric" }, time(mean(times))),
    h("td", { class: "numeric faint" }, time(peak)),
    h("td", { class: "numeric faint" }, `${Math.round((100 * mean(times)) / (total || 1))}%`),
    h("td", {}, h("span", { class: `tier ${path}` }, path)),
    h("td", { class: "rest faint", title: describeReason(system) }, describeReason(system)),
  );
  const details = source
    ? [
        h("div", { class: "faint" }, `${source.file}:${source.line}`),
        listing(source.lines, source.first, source.line, describeReason(system)),
      ]
    : h("span", { class: "faint" }, "It has no Lua source.");
  return [
    row,
    isOpen && h("tr", { class: "details", "data-key": `${name} source` }, h("td"), h("td", { colspan: 7 }, details)),
  ];
}

/** @returns {View} */
export function systemsView() {
  const element = h("section", { class: "scroll systems" });
  /** @type {System[] | undefined} */
  let systems;
  /** @type {string[]} */
  let slowest = [];
  let [sample, run] = [0, ""];

  /**
   * A system keeps its colour for as long as it stays among the slowest.
   * @param {System[]} all
   */
  function pickSlowest(all) {
    const weight = (/** @type {System} */ { name, times }) => mean(times) * (slowest.includes(name) ? 1.5 : 1);
    const names = [...all]
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, COLOURED)
      .map(({ name }) => name);
    const newcomers = names.filter((name) => !slowest.includes(name));
    slowest = [...slowest.flatMap((name) => (names.includes(name) ? name : (newcomers.shift() ?? []))), ...newcomers];
  }

  function draw() {
    if (!systems?.length) return patch(element, systems && empty("This world has no systems."));
    const all = systems;
    const total = all.reduce((sum, { times }) => sum + mean(times), 0);
    // Phases that `update` does not run, such as one for drawing, come last.
    const inOrder = [...all].sort((a, b) => (a.phase_position || 1e9) - (b.phase_position || 1e9));
    const groups = [...new Set(inOrder.map(({ phase }) => phase))].map((phase) => {
      const members = all.filter((system) => system.phase === phase).sort((a, b) => a.position - b.position);
      const sum = members.reduce((before, { times }) => before + mean(times), 0);
      const heading = h(
        "tr",
        {},
        h("th", { colspan: 3 }, h("bdi", {}, phase)),
        h("th", { class: "numeric" }, time(sum)),
        h("th", { colspan: 4 }),
      );
      const rows = members.map((system) => drawSystem(system, slowest.indexOf(system.name), total));
      return members.length > 0 && h("tbody", { "data-key": phase }, heading, rows);
    });
    const titles = ["On", "System", "Last frames", "Mean ms", "Most", "Share", "Tier", "Why not vector"];
    const head = h(
      "tr",
      {},
      titles.map((title, i) => h("th", { class: i >= 3 && i <= 5 ? "numeric" : "" }, title)),
    );
    patch(element, drawFramePlot(all, slowest), h("table", { "aria-label": "Systems" }, h("thead", {}, head), groups));
  }

  /** @param {Get} get */
  async function refresh(get) {
    if (run !== game.status?.run) [run, sample, systems] = [game.status?.run ?? "", 0, undefined];
    const earlier = new Map(systems?.map(({ name, times }) => [name, times]));
    /** @type {System[]} */
    const fresh = [];
    let page;
    do {
      page = await get("systems", { after: sample, offset: fresh.length });
      fresh.push(...page.systems);
    } while (page.more);
    systems = fresh.map((system) => ({
      ...system,
      times: [...(earlier.get(system.name) ?? []), ...system.times].slice(-FRAMES),
    }));
    sample = page.sample;
    pickSlowest(systems);
  }

  return { element, interval: 200, draw, refresh };
}
