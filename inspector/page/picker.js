// A dialog in which the user finds a type or an entity by typing.

import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { empty, entityName } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Type } from "../shapes" */

const LIMIT = 30;

/**
 * @template T
 * @param {string} title
 * @param {(text: string) => Promise<{ value: T, shown: Child }[]>} search
 * @returns {Promise<T | undefined>} undefined if the user cancels
 */
function pick(title, search) {
  /** @type {{ value: T, shown: Child }[]} */
  let items = [];
  /** @type {T | undefined} */
  let result;
  let current = 0;
  /** @type {string | undefined} */
  let searched;
  let searching = Promise.resolve();
  const list = h("div", { role: "listbox", id: "choices", "aria-label": "Choices" });
  const input = h("input", {
    placeholder: title,
    "aria-label": title,
    "aria-controls": "choices",
    spellcheck: "false",
  });
  const dialog = h("dialog", { class: "picker", "aria-label": title }, input, list);

  /** @param {number} index */
  function choose(index) {
    result = items[index]?.value;
    if (items[index]) dialog.close();
  }
  function draw() {
    const rows = items.map(({ shown }, i) =>
      h("div", { role: "option", id: `choice-${i}`, "aria-selected": i === current, onclick: () => choose(i) }, shown),
    );
    patch(list, rows.length ? rows : empty("Nothing matches."));
    input.setAttribute("aria-activedescendant", `choice-${current}`);
    list.children[current]?.scrollIntoView({ block: "nearest" });
  }
  async function find() {
    const text = input.value;
    if (text === searched || !dialog.open) return;
    searched = text;
    const found = await search(text.trim()).catch(() => []);
    [items, current] = [found, 0];
    draw();
  }
  // A search of a large world takes a while, so each waits for the one before, and then takes the latest text.
  input.oninput = () => (searching = searching.then(find));
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (step) current = (current + step + items.length) % (items.length || 1);
    if (step) draw();
    else searching.then(() => choose(current));
  };
  dialog.onclick = (event) => event.target === dialog && dialog.close();

  document.body.append(dialog);
  dialog.showModal();
  searching = find();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(result);
    };
  });
}

/** @param {string} title */
export function pickEntity(title) {
  return pick(`${title}: a label or an id`, async (search) => {
    const { entities } = await get("entities", { search, limit: LIMIT });
    return entities.map((ref) => ({ value: ref.id, shown: entityName(ref) }));
  });
}

/**
 * @param {string} title
 * @param {Type[]} types
 */
export function pickType(title, types) {
  return pick(title, async (text) => {
    const position = (/** @type {Type} */ type) => type.name.toLowerCase().indexOf(text.toLowerCase());
    const found = types.filter((type) => position(type) >= 0).sort((a, b) => position(a) - position(b));
    return found.slice(0, 200).map((type) => ({
      value: type,
      shown: [h("bdi", { class: "label" }, type.name), h("span", { class: "id" }, type.prefab ? "prefab" : type.kind)],
    }));
  });
}
