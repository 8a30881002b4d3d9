// The console for queries: a table of rows, which follows the game, and the plan.

import { refusal } from "./api.js";
import { codeEditor } from "./code_editor.js";
import { h, patch } from "./dom.js";
import { queryPacer } from "./query_pacer.js";
import { addressWith, announce, game, go, place, selected } from "./state.js";
import { cellText, counted, empty, entityLink, linkPairs, listing, pager } from "./widgets.js";

/** @import { ApiError } from "./api.js" */
/** @import { Get, QueryRows, View } from "../shapes" */

const LIMIT = 50;
const TERMS =
  "all any cluster depth descending edge is linked none on optional order reaches read target this up var via where";

/** @param {string} path */
async function complete(path) {
  const [owner, rest] = path.split(".");
  if (path.startsWith("$")) return [];
  if (rest === undefined) return [...game.types.keys(), ...TERMS.split(" "), "kin"];
  return owner === "kin" ? TERMS.split(" ") : (game.types.get(owner)?.fields.map(({ name }) => name) ?? []);
}

/** Returns some queries that suit this world. */
function examples() {
  const types = [...game.types.values()].filter(({ name, count }) => count > 0 && /^[A-Za-z_]\w*$/.test(name));
  const [component, tag] = ["component", "tag"].map((kind) => types.find((type) => type.kind === kind)?.name);
  const links = linkPairs().filter((type) => types.includes(type));
  const withData = links.find((type) => type.fields.length > 0);
  return [
    component,
    component && tag && `${component}, none(${tag})`,
    links[0] && `$other, target(${links[0].name}, $other)`,
    withData && `$other, edge(${withData.name}, $other)`,
  ].filter((text) => text !== undefined);
}

/** @param {QueryRows} result */
function drawTable({ columns, rows }) {
  const headings = columns.map(({ title, field }, i) => {
    const isFirst = !field || columns[i - 1]?.title !== title;
    return h(
      "th",
      { class: isFirst ? "group" : "" },
      isFirst && h("bdi", {}, title),
      field && h("bdi", { class: "of" }, field),
    );
  });
  const body = rows.map(({ entity, cells }) => {
    const onclick = (/** @type {{ target: Element }} */ event) => event.target.closest("a") ?? go({ id: entity.id });
    const props = { "data-key": entity.id, class: entity.id === selected() ? "selected" : "", onclick };
    return h(
      "tr",
      props,
      h("td", {}, entityLink(entity)),
      cells.map((cell) => h("td", {}, cellText(cell))),
      h("td"),
    );
  });
  return h(
    "table",
    { "aria-label": "Rows" },
    h("thead", {}, h("tr", {}, h("th", {}, "Entity"), headings, h("th", { class: "rest" }))),
    h("tbody", {}, body),
  );
}

/** @returns {View} */
export function queryView() {
  const output = h("div", { class: "column" });
  /** @type {QueryRows | undefined} */
  let result;
  /** @type {ApiError | undefined} */
  let problem;
  /** @type {string | undefined} */
  let terms;
  let offset = 0;
  const placeholder = "Terms, such as Position, none(Dead). Enter runs them, and Tab completes a name.";
  const pacer = queryPacer();
  const run = (/** @type {string} */ q) => (q === terms ? pacer.runAgain() : go({ q }));
  const editor = codeEditor({ name: "Query", placeholder, complete, run });

  function draw() {
    if (terms !== place().q) {
      [terms, offset, result, problem] = [place().q, 0, undefined, undefined];
      editor.set(terms ?? "");
      pacer.reset();
    }
    if (problem) {
      patch(
        output,
        h(
          "div",
          { class: "problem", role: "status" },
          listing(terms?.split("\n") ?? [], 1, problem.line ?? 1, problem.message),
        ),
        pacer.drawNotice(),
      );
    } else if (result) {
      const move = (/** @type {number} */ to) => {
        offset = to;
        announce("refresh");
      };
      const summary = h(
        "div",
        { class: "toolbar" },
        h("strong", { role: "status" }, counted(result.total, "row")),
        h("span", { class: "spacer" }),
        pager({ offset, shown: result.rows.length, limit: LIMIT, total: result.total }, move),
        h("a", { class: "button", href: addressWith({ view: "graph", terms }) }, "Draw the result"),
      );
      const plan = h("pre", { class: "plan", "aria-label": "Plan" }, result.plan);
      patch(output, summary, pacer.drawNotice(), h("div", { class: "scroll" }, drawTable(result)), plan);
    } else {
      const links = examples().map((q) => h("a", { class: "example", href: addressWith({ q }) }, h("code", {}, q)));
      patch(
        output,
        !terms && empty("Write what world:query takes. “kin.” may be left out, and $name is a variable.", links),
      );
    }
  }

  /** @param {Get} get */
  async function refresh(get) {
    try {
      const answer = terms && (await pacer.ask(get, "query", { terms, offset, limit: LIMIT }));
      if (answer) [result, problem] = [answer, undefined];
    } catch (error) {
      [result, problem] = [undefined, refusal(error)];
    }
  }

  const element = h("section", { class: "column" }, editor.element, output);
  return { element, interval: 300, draw, refresh, focus: () => editor.box.focus() };
}
