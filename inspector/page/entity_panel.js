// The panel that shows all that the selected entity holds, and what links to it.

import { refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { fieldEditor } from "./field_editor.js";
import { pickEntity, pickType } from "./picker.js";
import { addressWith, announce, canChange, change, game, isLink, selected } from "./state.js";
import { empty, entityLink, icon, iconButton, kindOf, linkColour, number, pager } from "./widgets.js";

/** @import { Entity, Get, Params, Row, Type, Value, View } from "../shapes" */

const LIMIT = 10;

/** @param {Params} params */
const edit = (params) => change("edit", params);

/**
 * @param {number} id
 * @param {Type} type
 */
async function addTo(id, type) {
  if (!isLink(type))
    return edit({ action: "add", id, type: type.name, value: type.kind === "object" ? "{}" : undefined });
  const target = await pickEntity(`Link by ${type.name} to`);
  return target && edit({ action: "link", id, type: type.name, target });
}

/**
 * @param {Type} type
 * @param {Row} row
 * @param {Params} where
 */
function drawFields(type, row, where) {
  const fields = type.fields
    .slice(0, row.cells.length)
    .map((field, i) =>
      h(
        "div",
        { class: "field", "data-key": field.name },
        type.kind !== "object" && h("bdi", { class: "name", title: `${field.name}: ${field.type}` }, field.name),
        fieldEditor(field, row.cells[i], where),
      ),
    );
  return fields.length > 0 && h("div", { class: "fields" }, fields);
}

/**
 * Draws one link, or one record of a buffer.
 * @param {number} id
 * @param {Type} type
 * @param {Row} row
 * @param {number} position from 1
 * @param {boolean} isIncoming
 */
function drawItem(id, type, row, position, isIncoming) {
  const other = row.target?.id;
  const ends = isIncoming ? { id: other, target: id } : { id, target: other };
  const where = { type: type.name, ...(other ? ends : { id, row: position }) };
  const remove = () => edit({ action: other ? "unlink" : "remove", ...where });
  return h(
    "div",
    { class: `item ${row.cells.length > 1 ? "tall" : ""}`, "data-key": other ?? position },
    row.target ? entityLink(row.target) : h("span", { class: "id" }, position),
    drawFields(type, row, where),
    canChange() &&
      iconButton("close", other ? `Unlink ${row.target?.label ?? other}` : `Remove record ${position}`, remove),
  );
}

/** @returns {View & { refreshSources(get: Get): Promise<void> }} */
export function entityPanel() {
  const element = h("div", { class: "column" });
  /** @type {Entity | undefined} */
  let entity;
  /** @type {{ id?: number, values: Value[] }} */
  let sources = { values: [] };
  /** @type {Map<string, number>} the offset of each list that has been paged, by `windowKey` */
  const offsets = new Map();
  let problem = "";
  /** @type {number | undefined} the entity whose destruction waits for a second click */
  let doomed;

  /**
   * @param {string} type
   * @param {boolean} isIncoming
   */
  const windowKey = (type, isIncoming) => `${selected()} ${isIncoming} ${type}`;

  /**
   * @param {number} id
   * @param {Value} value
   * @param {boolean} isIncoming
   */
  function drawValue(id, value, isIncoming) {
    const type = game.types.get(value.type);
    if (!type || type.kind === "tag") return null;
    const isList = isIncoming || type.kind === "links" || type.kind === "buffer";
    const key = windowKey(type.name, isIncoming);
    const offset = offsets.get(key) ?? 0;
    const move = (/** @type {number} */ to) => {
      offsets.set(key, to);
      announce("refresh");
    };
    const canEdit = canChange() && !isIncoming;
    const heading = h(
      "h3",
      {},
      isLink(type) && h("span", { class: `arrow ${linkColour(type.name)}` }, isIncoming ? "←" : "→"),
      h("bdi", {}, type.name),
      isList && h("span", { class: "badge" }, number(value.total)),
      h("span", { class: "spacer" }),
      pager({ offset, shown: value.rows.length, limit: LIMIT, total: value.total }, move),
      canEdit &&
        (isList || isLink(type)) &&
        iconButton(isList ? "add" : "edit", `Add to ${type.name}`, () => addTo(id, type)),
      canEdit && iconButton("close", `Remove ${type.name}`, () => edit({ action: "remove", id, type: type.name })),
    );
    const rows = value.rows.map((row, i) =>
      isList || isLink(type)
        ? drawItem(id, type, row, offset + i + 1, isIncoming)
        : drawFields(type, row, { id, type: type.name }),
    );
    return h(
      "section",
      { "data-key": key, "aria-label": isIncoming ? `Linked by ${type.name}` : type.name },
      heading,
      rows,
    );
  }

  /** @param {Entity} shown */
  function drawHeading(shown) {
    const { id, label, cluster, hidden, state } = shown;
    const destroy = () => {
      if (doomed === id) edit({ action: "destroy", id });
      doomed = doomed === id ? undefined : id;
      draw();
    };
    const onblur = () => {
      doomed = undefined;
    };
    const add = async () => {
      const held = new Set(shown.values.map((value) => value.type));
      const type = await pickType(
        "Add a type",
        [...game.types.values()].filter(({ name }) => !held.has(name)),
      );
      if (type) addTo(id, type);
    };
    const canEdit = canChange() && !state;
    return h(
      "div",
      { class: "toolbar" },
      h(
        "h2",
        {},
        h("bdi", { class: label ? "label" : "kind", title: label }, label ?? kindOf(shown)),
        h("span", { class: "id" }, id),
      ),
      hidden && h("span", { class: "badge warning", title: "Queries leave it out" }, "hidden"),
      Boolean(cluster) && h("span", { class: "badge" }, `cluster ${cluster}`),
      h("span", { class: "spacer" }),
      h("a", { class: "button", href: addressWith({ view: "graph", terms: "" }) }, "Graph"),
      canEdit && h("button", { onclick: add, "aria-label": "Add a type" }, icon("add"), "Add"),
      canEdit &&
        h(
          "button",
          { class: doomed === id ? "danger" : "", onclick: destroy, onblur },
          doomed === id ? "Really destroy" : "Destroy",
        ),
    );
  }

  /** @param {Entity} shown */
  function drawTags({ id, values }) {
    const tags = values.flatMap(({ type }) => game.types.get(type) ?? []).filter(({ kind }) => kind === "tag");
    const chips = tags.map(({ name, prefab }) =>
      h(
        "span",
        { class: `chip ${prefab ? "prefab" : ""}`, "data-key": name, title: prefab && "A prefab" },
        h("bdi", {}, name),
        canChange() && iconButton("close", `Remove ${name}`, () => edit({ action: "remove", id, type: name })),
      ),
    );
    return tags.length > 0 && h("section", { class: "chips", "data-key": "tags", "aria-label": "Tags" }, chips);
  }

  function draw() {
    if (!selected() || !entity) {
      patch(
        element,
        empty(problem || (selected() ? "Waiting for the game…" : "Select an entity to see what it holds.")),
      );
      return;
    }
    const { id, values, state } = entity;
    const hasLinks = (/** @type {Value} */ value) => isLink(game.types.get(value.type));
    const incoming = sources.id === id ? sources.values : [];
    const body = h(
      "div",
      { class: "scroll", "data-key": id },
      state && empty(state === "dead" ? "This entity is not alive." : "This entity is not loaded."),
      drawTags(entity),
      values.filter((value) => !hasLinks(value)).map((value) => drawValue(id, value, false)),
      values.filter(hasLinks).map((value) => drawValue(id, value, false)),
      entity.more && empty("It has more types than are shown."),
      incoming.length > 0 && h("h4", {}, "Linked from"),
      incoming.map((value) => drawValue(id, value, true)),
    );
    patch(element, drawHeading(entity), body);
  }

  /**
   * Replaces each list that has been paged by its present window.
   * @param {Get} get
   * @param {Value[]} values
   * @param {boolean} isIncoming
   */
  function movedWindows(get, values, isIncoming) {
    return Promise.all(
      values.map(async (value) => {
        const key = windowKey(value.type, isIncoming);
        if ((offsets.get(key) ?? 0) >= value.total) offsets.delete(key);
        const params = { id: selected(), type: value.type, offset: offsets.get(key), limit: LIMIT };
        return params.offset ? (await get(isIncoming ? "sources" : "entity", params)).values[0] : value;
      }),
    );
  }

  /** @param {Get} get */
  async function refresh(get) {
    try {
      const found = selected() ? await get("entity", { id: selected(), limit: LIMIT }) : undefined;
      [entity, problem] = [found && { ...found, values: await movedWindows(get, found.values, false) }, ""];
    } catch (error) {
      [entity, problem] = [undefined, refusal(error).message];
    }
  }

  /**
   * Finding who links to an entity can take many frames, so it has a poller of its own.
   * @param {Get} get
   */
  async function refreshSources(get) {
    const id = selected();
    if (id)
      sources = { id, values: await movedWindows(get, (await get("sources", { id, limit: LIMIT })).values, true) };
  }

  return { element, interval: 100, draw, refresh, refreshSources };
}
