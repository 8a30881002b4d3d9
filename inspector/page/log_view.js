// The view of errors, warnings and reloads, newest first.

import { h, patch } from "./dom.js";
import { game } from "./state.js";
import { empty, number } from "./widgets.js";

/** @import { View } from "../shapes" */

/** @returns {View} */
export function logView() {
  const element = h("section", { class: "scroll log", role: "log", "aria-label": "Log" });

  function draw() {
    const rows = game.log.map(({ frame, level, text, count }) =>
      h(
        "div",
        {},
        h("span", { class: "id" }, `frame ${number(frame)}`),
        h("span", {}, h("span", { class: `badge ${level}` }, count > 1 ? `${level} × ${number(count)}` : level)),
        h("pre", {}, text),
      ),
    );
    patch(element, rows.length ? rows.reverse() : empty("Errors, warnings and reloads appear here as they happen."));
  }

  return { element, interval: 5000, draw, refresh: async () => {} };
}
