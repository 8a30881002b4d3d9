// The console for Lua.

import { get } from "./api.js";
import { codeEditor } from "./code_editor.js";
import { h, patch } from "./dom.js";
import { change, game, selected, stored } from "./state.js";
import { cellText, empty, listing } from "./widgets.js";

/** @import { Evaluation, View } from "../shapes" */

const MAX_ENTRIES = 30;

/** @param {string} path */
async function complete(path) {
  const [owner, ...rest] = path.split(/[.:]/);
  const fields = rest.length === 1 && game.types.get(owner)?.fields;
  if (fields) return fields.map(({ name }) => name);
  return [...(await get("names", { path })).names, ...(rest.length ? [] : game.types.keys())];
}

/** @param {Evaluation & { code: string }} entry */
function drawEntry({ code, output, results, error, line }) {
  const lines = code.split("\n");
  return h(
    "div",
    { class: `entry ${error === undefined ? "" : "problem"}` },
    listing(lines, 1, line),
    output.map((text) => h("pre", {}, text)),
    results.map((cell) => h("pre", { class: "result" }, cellText(cell))),
    error !== undefined && h("pre", { class: "error" }, error),
  );
}

/** @returns {View} */
export function luaView() {
  const saved = stored(sessionStorage, "transcript", /** @type {(Evaluation & { code: string })[]} */ ([]));
  const transcript = h("div", { class: "scroll transcript", role: "log", "aria-label": "Results" });
  const placeholder = "Lua. Enter runs it, Shift+Enter starts a line, and Tab completes a name.";
  const editor = codeEditor({ name: "Lua", placeholder, complete, run });
  let entries = saved.read();

  /** @param {string} code */
  async function run(code) {
    if (!code) return;
    editor.set("");
    const result = await change("eval", { code, entity: selected() });
    if (!result) return editor.set(code);
    entries = [...entries, { ...result, code }].slice(-MAX_ENTRIES);
    // The browser gives a page only a few megabytes of storage.
    saved.write(entries.filter((entry) => JSON.stringify(entry).length < 20_000));
    draw();
    transcript.scrollTop = transcript.scrollHeight;
  }

  function draw() {
    const isOff = Boolean(game.status?.read_only);
    const advice = isOff
      ? "This inspector is read-only, so it runs no Lua."
      : "Code runs between frames, for at most a second. It sees world, kin, each type by its name, and the selected entity as e.";
    editor.box.disabled = isOff;
    patch(transcript, entries.length && !isOff ? entries.map(drawEntry) : empty(advice));
  }

  const element = h("section", { class: "column upwards" }, transcript, editor.element);
  return { element, interval: 5000, draw, refresh: async () => {}, focus: () => editor.box.focus() };
}
