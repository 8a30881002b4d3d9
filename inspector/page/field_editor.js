// Shows one field of an entity, and lets the user change it.

import { h } from "./dom.js";
import { pickEntity } from "./picker.js";
import { canChange, change } from "./state.js";
import { cellText, iconButton, select, valueClass } from "./widgets.js";

/** @import { Cell, Field, Params } from "../shapes" */

/** Longer text is shown wrapped, and is edited in a box of several lines. */
const LINE_LENGTH = 36;

/**
 * Returns Lua source for a string.
 * @param {string} text
 */
export function quote(text) {
  const escape = (/** @type {string} */ letter) => `\\${String(letter.charCodeAt(0)).padStart(3, "0")}`;
  return `"${text.replace(/["\\\n\r]/g, escape)}"`;
}

/**
 * @param {Field} field
 * @param {Cell} cell
 * @param {string} name what the control is called
 * @param {(value: string) => Promise<unknown>} set
 */
function textBox(field, cell, name, set) {
  /** @param {KeyboardEvent & { target: HTMLInputElement }} event */
  async function onkeydown(event) {
    const box = event.target;
    if (event.key === "Escape") box.blur();
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    const isBare = field.type === "string" && !/^["']/.test(box.value);
    const accepted = await set(isBare ? quote(box.value) : box.value);
    box.setCustomValidity(accepted ? "" : "refused");
    // A box that has the focus does not follow the game, so it passes the focus to its row.
    if (accepted) box.parentElement?.focus();
  }
  /** @param {{ target: HTMLInputElement }} event */
  function onblur({ target }) {
    target.setCustomValidity("");
    target.value = target.defaultValue;
  }
  const props = { class: valueClass(cell.text), "aria-label": name, spellcheck: "false", onkeydown, onblur };
  const isLong =
    field.type === "any" || field.type.endsWith("]") || (field.type === "string" && cell.text.length > LINE_LENGTH);
  const rows = Math.min(Math.ceil(cell.text.length / LINE_LENGTH), 12);
  return isLong ? h("textarea", { ...props, rows }, cell.text) : h("input", { ...props, value: cell.text });
}

/**
 * @param {Field} field
 * @param {Cell} cell
 * @param {Params} where the parameters of an edit that name the field's record
 */
export function fieldEditor(field, cell, where) {
  const name = [where.type, where.row ?? where.target, field.name].filter(Boolean).join(" ");
  const set = (/** @type {string} */ value) => change("edit", { action: "set", ...where, field: field.name, value });
  /** @returns {import("./dom.js").Child} */
  function control() {
    if (!canChange() || !cell.exact) return cellText(cell);
    if (field.names) {
      const options = field.names.map((option) => [quote(option), option]);
      const current = field.names.find((option) => JSON.stringify(option) === cell.text);
      return current === undefined ? textBox(field, cell, name, set) : select(name, quote(current), options, set);
    }
    if (field.type === "bool") {
      const onchange = () => set(String(cell.text !== "true"));
      return h("input", { type: "checkbox", "aria-label": name, checked: cell.text === "true", onchange });
    }
    if (field.type !== "entity") return textBox(field, cell, name, set);
    return [
      cellText(cell),
      iconButton("edit", `Choose ${name}`, () => pickEntity(name).then((id) => (id ? set(String(id)) : undefined))),
      cell.entity && iconButton("close", `Clear ${name}`, () => set("nil")),
    ];
  }
  return h("span", { class: "editor", tabindex: -1 }, control());
}
