// Small pieces that several views show.

import { h, svg } from "./dom.js";
import { addressWith, game, isLink } from "./state.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { Cell, Ref } from "../shapes" */

export const COLOURS = 8;

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} [many]
 */
export function counted(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * Returns what stands in for a missing label: the entity's most derived prefab, or else its rarest tag or component.
 * Of two that are equally rare it takes the later, since games tend to declare general types first.
 * @param {Ref} ref
 */
export function kindOf(ref) {
  const types = ref.types.flatMap((name) => game.types.get(name) ?? []);
  const plain = types.filter((type) => !isLink(type));
  const rarest = plain.reverse().sort((a, b) => a.count - b.count)[0];
  return ref.state?.replace("_", " ") ?? (types.findLast((type) => type.prefab) ?? rarest)?.name ?? "entity";
}

/**
 * @param {Ref} ref
 * @returns {Child}
 */
export function entityName(ref) {
  return [
    ref.label ? h("bdi", { class: "label" }, ref.label) : h("bdi", { class: "kind" }, kindOf(ref)),
    h("span", { class: "id" }, ref.id),
  ];
}

/** @param {Ref} ref */
export function entityLink(ref) {
  return h("a", { class: `entity ${ref.state ?? ""}`, href: addressWith({ id: ref.id }) }, entityName(ref));
}

/**
 * Returns the class that colours a value by its Lua type.
 * @param {string} text
 */
export function valueClass(text) {
  if (/^(-?\d|-?inf$|nan$)/.test(text)) return "value numeric";
  return `value ${text.startsWith('"') ? "string" : /^(true|false|nil)$/.test(text) ? "keyword" : ""}`;
}

/** @param {Cell} cell */
export function cellText(cell) {
  return cell.entity ? entityLink(cell.entity) : h("span", { class: valueClass(cell.text) }, cell.text);
}

/**
 * Returns the class that gives a link type, and its inverse, a colour.
 * @param {string} name
 */
export function linkColour(name) {
  const pairs = linkPairs();
  return `c${
    Math.max(
      0,
      pairs.findIndex((type) => type.name === name || type.inverse === name),
    ) % COLOURS
  }`;
}

/** Returns the link types, with one side of each pair of inverses: the single link, or else the first. */
export function linkPairs() {
  const links = [...game.types.values()].filter(isLink);
  return links.filter((type, index) => {
    const inverse = game.types.get(type.inverse ?? "");
    if (!inverse || inverse === type) return true;
    return inverse.kind === type.kind ? index < links.indexOf(inverse) : type.kind === "link";
  });
}

const ICONS = {
  pause: "M5 3v10M11 3v10",
  play: "M4.5 3v10l8.5-5z",
  frame: "M3.5 3.5v9l6.5-4.5zM12.5 3v10",
  system: "M8 2.5v7M5 6.5l3 3 3-3M4 13h8",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  add: "M8 3.5v9M3.5 8h9",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
  edit: "M3 13l.7-3L11 2.7 13.3 5 6 12.3z",
  theme: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11v11M8 5.5h4.5M8 8h5.5M8 10.5h4.5",
  keys: "M6 6a2 2 0 1 1 3 1.7c-.7.5-1 .8-1 1.8M8 12.3v.2",
};

/** @param {keyof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}

/**
 * @param {keyof ICONS} name
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Props} [props]
 */
export function iconButton(name, label, onclick, props = {}) {
  return h("button", { class: "quiet", "aria-label": label, title: label, onclick, ...props }, icon(name));
}

/**
 * Buttons for the previous and next window of a list, or nothing if it all fits in one.
 * @param {{ offset: number, shown: number, limit: number, total?: number, more?: boolean }} window
 * @param {(offset: number) => unknown} move
 */
export function pager({ offset, shown, limit, total, more = offset + shown < (total ?? 0) }, move) {
  if (!offset && !more) return null;
  const range = `${number(offset + Math.min(shown, 1))}–${number(offset + shown)}`;
  return h(
    "span",
    { class: "pager", "data-key": "pager" },
    total === undefined ? range : `${range} of ${number(total)}`,
    iconButton("left", "Previous", () => move(Math.max(offset - limit, 0)), { disabled: !offset }),
    iconButton("right", "Next", () => move(offset + limit), { disabled: !more }),
  );
}

/**
 * Lines of source, one of which is marked and has a remark beside it.
 * @param {string[]} lines
 * @param {number} first the number of the first line
 * @param {number | undefined} marked
 * @param {string} [remark]
 */
export function listing(lines, first, marked, remark) {
  const rows = lines.map((text, i) =>
    h(
      "div",
      { class: first + i === marked ? "marked" : "" },
      h("span", { class: "line-number" }, first + i),
      h("code", {}, text),
      first + i === marked && remark && h("span", { class: "remark" }, remark),
    ),
  );
  return h("div", { class: "listing" }, rows);
}

/** @param {...Child} children */
export function empty(...children) {
  return h("p", { class: "empty", "data-key": "empty" }, ...children);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string[][]} options each a value and its text
 * @param {(value: string) => unknown} choose
 */
export function select(label, value, options, choose) {
  const onchange = (/** @type {{ target: HTMLSelectElement }} */ event) => choose(event.target.value);
  const items = options.map(([key, text]) => h("option", { value: key }, text));
  return h("select", { "aria-label": label, "data-key": label, value, onchange }, items);
}
