// The panel that shows how much memory each type takes.

import { h, patch } from "./dom.js";
import { addressWith, game, readTypes } from "./state.js";
import { number, size } from "./widgets.js";

/** @import { Get, Type, View } from "../shapes" */

/** @returns {View} */
export function memoryPanel() {
  const element = h("div", { class: "column" });
  /** @type {Type[]} */
  let types = [];

  function draw() {
    const { bytes: total = 0, lua_bytes: lua = 0 } = game.status ?? {};
    const rest = Math.max(total - types.reduce((sum, { bytes = 0 }) => sum + bytes, 0), 0);
    const most = Math.max(types[0]?.bytes ?? 0, rest, 1);
    /** @type {(name: Node | string, count: string, bytes: number) => HTMLElement} */
    const row = (name, count, bytes) =>
      h(
        "tr",
        {},
        h("td", { class: "rest" }, name),
        h("td", { class: "numeric faint" }, count),
        h("td", { class: "numeric" }, size(bytes)),
        h("td", {}, h("span", { class: "bar", style: `--share: ${(bytes / most).toFixed(3)}` })),
      );
    const rows = types.map(({ name, count, bytes = 0 }) => {
      const href = addressWith({ view: "entities", type: name, tree: "", search: "" });
      return row(h("a", { href }, h("bdi", {}, name)), number(count), bytes);
    });
    const head = h(
      "tr",
      {},
      h("th", {}, "Type"),
      h("th", { class: "numeric" }, "Entities"),
      h("th", { class: "numeric" }, "Memory"),
      h("th"),
    );
    const other = types.length > 0 && row(h("span", { class: "faint" }, "Ids, indexes and the rest"), "", rest);
    patch(
      element,
      h(
        "div",
        { class: "toolbar" },
        h("h2", {}, "Memory"),
        h("span", { class: "spacer" }),
        h("span", { class: "faint" }, `${size(total)} in kin, ${size(lua)} in Lua`),
      ),
      h(
        "div",
        { class: "scroll" },
        h("table", { "aria-label": "Memory" }, h("thead", {}, head), h("tbody", {}, rows, other)),
      ),
    );
  }

  /** @param {Get} get */
  async function refresh(get) {
    types = (await readTypes(get, true)).sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0));
  }

  return { element, interval: 2000, draw, refresh };
}
