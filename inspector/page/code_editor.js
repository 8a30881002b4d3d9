// A box for code, with a history and completion of names.

import { h, patch } from "./dom.js";
import { stored } from "./state.js";

const HISTORY_LENGTH = 200;
const MAX_CHOICES = 12;

/**
 * @param {object} options
 * @param {string} options.name
 * @param {string} options.placeholder
 * @param {(code: string) => unknown} options.run
 * @param {(path: string) => Promise<string[]>} options.complete gets the text before the cursor, such as "world:sp"
 */
export function codeEditor({ name, placeholder, run, complete }) {
  const history = stored(localStorage, `history.${name}`, /** @type {string[]} */ ([]));
  const box = h("textarea", { rows: 1, placeholder, "aria-label": name, spellcheck: "false", autocapitalize: "off" });
  const menu = h("div", { class: "completions", role: "listbox", "aria-label": "Completions" });
  /** @type {string[]} */
  let choices = [];
  let current = 0;
  /** How many entries back in the history the box is, and what it held before. */
  let [back, draft] = [0, ""];

  const beforeCursor = () => box.value.slice(0, box.selectionStart);
  const pathAtCursor = () => /[\w.:$]*$/.exec(beforeCursor().slice(-200))?.[0] ?? "";
  const wordAtCursor = () => pathAtCursor().split(/[.:]/).pop() ?? "";

  /** @param {string[]} names */
  function offer(names) {
    choices = names;
    const options = names.map((text, i) => {
      const onpointerdown = (/** @type {Event} */ event) => {
        event.preventDefault();
        accept(text);
      };
      return h("div", { role: "option", "aria-selected": i === current, onpointerdown }, text);
    });
    patch(menu, options);
    const column = beforeCursor().length - beforeCursor().lastIndexOf("\n") - 1 - wordAtCursor().length;
    menu.style.setProperty("--column", String(Math.min(column, 60)));
  }

  /** @param {string} text */
  function set(text) {
    box.value = text;
    fit();
    offer([]);
  }

  function fit() {
    box.rows = Math.min(box.value.split("\n").length, 14);
  }

  /** @param {string} text */
  function accept(text) {
    box.setRangeText(text, box.selectionStart - wordAtCursor().length, box.selectionStart, "end");
    offer([]);
  }

  async function suggest() {
    const [path, word] = [pathAtCursor(), wordAtCursor()];
    const names = /^[A-Za-z_$]/.test(path) ? await complete(path).catch(() => []) : [];
    if (path !== pathAtCursor() || document.activeElement !== box) return;
    current = 0;
    offer([...new Set(names)].filter((text) => text.startsWith(word) && text !== word).slice(0, MAX_CHOICES));
  }

  /** @param {number} step 1 for the entry before */
  function recall(step) {
    const entries = history.read();
    if (back === 0) draft = box.value;
    back = Math.min(Math.max(back + step, 0), entries.length);
    set(back ? entries[entries.length - back] : draft);
  }

  function submit() {
    const code = box.value.trim();
    if (code) history.write([...history.read().filter((old) => old !== code), code].slice(-HISTORY_LENGTH));
    back = 0;
    offer([]);
    run(code);
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {(() => void) | undefined} what the key does, unless that is left to the browser
   */
  function actionOf({ key, shiftKey, isComposing }) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (shiftKey || isComposing) return undefined;
    if (key === "Enter") return submit;
    if (key === "Escape") return choices.length ? () => offer([]) : () => box.blur();
    if (choices.length && key === "Tab") return () => accept(choices[current]);
    if (choices.length && step) {
      current = (current + step + choices.length) % choices.length;
      return () => offer(choices);
    }
    const rest = step === -1 ? beforeCursor() : box.value.slice(box.selectionEnd);
    return step && !rest.includes("\n") ? () => recall(-step) : undefined;
  }

  box.onkeydown = (event) => {
    const action = actionOf(event);
    if (action) event.preventDefault();
    action?.();
  };
  box.oninput = () => {
    fit();
    suggest();
  };
  box.onblur = () => offer([]);
  return { element: h("div", { class: "code-editor" }, box, menu), box, set };
}
