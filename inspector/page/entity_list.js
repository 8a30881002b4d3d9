// The view of entities: a list to search, or a tree along a link type.

import { refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { pickType } from "./picker.js";
import { announce, canChange, change, game, go, isLink, place, selected, stored } from "./state.js";
import { empty, entityName, icon, number, pager, select } from "./widgets.js";

/** @import { Get, Ref, View } from "../shapes" */
/** @typedef {{ ref: Ref, depth: number, path: string }} EntityLine */
/** @typedef {{ path: string, depth: number, offset: number, shown: number, total: number }} PagerLine */

const LIMIT = 100;
const CHILDREN = 25;
const MAX_OPEN = 40;

/** @returns {View} */
export function entityList() {
  const toolbar = h("div", { class: "toolbar filters" });
  const list = h("div", { class: "rows scroll", tabindex: 0, "aria-label": "Entities", onkeydown });
  /** The open nodes of the tree, by their path of ids, each with the offset of its window of children. */
  const opened = stored(sessionStorage, "tree", /** @type {Record<string, number>} */ ({}));
  /** @type {(EntityLine | PagerLine)[] | undefined} */
  let lines;
  /** @type {number[]} the last entity of each earlier page */
  let pages = [];
  let more = false;
  let problem = "";
  let cursor = "";
  let [drawn, filtered] = ["", ""];

  /** @param {import("../shapes").Params} changes */
  function filter(changes) {
    list.scrollTop = 0;
    go(changes, "replace");
  }

  /**
   * @param {string} path
   * @param {number | undefined} offset undefined closes the node
   */
  function open(path, offset) {
    const others = Object.entries(opened.read()).filter(([key]) => key !== path);
    opened.write(Object.fromEntries(offset === undefined ? others : [...others.slice(-MAX_OPEN), [path, offset]]));
    announce("refresh");
  }

  function entityLines() {
    return (lines ?? []).filter((line) => "ref" in line);
  }

  /** @param {EntityLine | undefined} line */
  function moveTo(line) {
    if (!line) return;
    cursor = line.path;
    go({ id: line.ref.id }, "replace");
    list.querySelector(`[data-key="${line.path}"]`)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const all = entityLines();
    const matches = all.filter((line) => line.ref.id === selected());
    const line = matches.find(({ path }) => path === cursor) ?? matches[0];
    const index = all.indexOf(line);
    const isOpen = line && line.path in opened.read();
    const parent = all.find(({ path }) => path === line?.path.replace(/\/\d+$/, ""));
    const action = {
      ArrowDown: () => moveTo(all[index + 1]),
      ArrowUp: () => moveTo(all[index - 1]),
      Home: () => moveTo(all[0]),
      End: () => moveTo(all.at(-1)),
      ArrowRight: () => line?.ref.children && (isOpen ? moveTo(all[index + 1]) : open(line.path, 0)),
      ArrowLeft: () => (isOpen ? open(line.path, undefined) : moveTo(parent)),
    }[event.key];
    if (!action || event.altKey) return;
    event.preventDefault();
    action();
  }

  async function spawn() {
    const types = [...game.types.values()].filter((type) => type.kind === "tag" || type.kind === "component");
    const type = await pickType(
      "Spawn a prefab, or an entity with a type",
      types.sort((a, b) => Number(b.prefab ?? false) - Number(a.prefab ?? false)),
    );
    const made = type && (await change("edit", { action: "spawn", type: type.name }));
    if (made) go({ id: made.id });
  }

  /**
   * @param {EntityLine} line
   * @param {boolean} isTree
   * @param {boolean} isOpen
   */
  function drawEntity({ ref, depth, path }, isTree, isOpen) {
    const toggle = (/** @type {Event} */ event) => {
      event.stopPropagation();
      if (ref.children) open(path, isOpen ? undefined : 0);
    };
    const props = {
      "data-key": path,
      id: `row-${path}`,
      role: isTree ? "treeitem" : "option",
      "aria-selected": ref.id === selected(),
      "aria-level": isTree ? depth + 1 : undefined,
      "aria-expanded": ref.children ? isOpen : undefined,
      style: `--depth: ${depth}`,
      ondblclick: toggle,
      onclick() {
        cursor = path;
        go({ id: ref.id });
      },
    };
    return h(
      "div",
      props,
      h(
        "span",
        { class: `entity ${ref.state ?? ""}` },
        isTree && h("span", { class: "twisty", onclick: toggle }, Boolean(ref.children) && icon("right")),
        entityName(ref),
        Boolean(ref.children) && h("span", { class: "badge" }, number(ref.children ?? 0)),
      ),
      h(
        "span",
        { class: "types" },
        ref.types.map((name) => h("bdi", { class: game.types.get(name)?.kind }, name)),
      ),
    );
  }

  function drawToolbar() {
    const { search = "", type = "", tree = "" } = place();
    const types = [...game.types.values()];
    const roots = entityLines().filter((line) => line.depth === 0);
    const turnPage = (/** @type {number} */ offset) => {
      pages = offset > pages.length * LIMIT ? [...pages, roots[roots.length - 1].ref.id] : pages.slice(0, -1);
      list.scrollTop = 0;
      announce("refresh");
    };
    patch(
      toolbar,
      h("input", {
        type: "search",
        placeholder: "Search by label or id",
        "aria-label": "Search",
        spellcheck: "false",
        value: search,
        oninput: (event) => filter({ search: event.target.value, tree: "" }),
        onkeydown(event) {
          if (event.key !== "ArrowDown" && event.key !== "Enter") return;
          event.preventDefault();
          list.focus();
          moveTo(entityLines()[0]);
        },
      }),
      select(
        "Type",
        type,
        [["", "All types"], ...types.map(({ name, count }) => [name, `${name} (${number(count)})`])],
        (name) => filter({ type: name, tree: "" }),
      ),
      select(
        "Tree",
        tree,
        [["", "List"], ...types.filter(isLink).map(({ name }) => [name, `Tree by ${name}`])],
        (name) => filter({ tree: name, type: "", search: "" }),
      ),
      h("span", { class: "spacer" }),
      pager({ offset: pages.length * LIMIT, shown: roots.length, limit: LIMIT, more }, turnPage),
      canChange() && h("button", { onclick: spawn }, icon("add"), "Spawn"),
    );
  }

  function draw() {
    drawToolbar();
    const isTree = Boolean(place().tree);
    const offsets = opened.read();
    // The list is the largest part of the page, and seldom changes.
    const inputs = JSON.stringify([lines, offsets, isTree, problem, selected(), game.status?.schema, game.types.size]);
    if (inputs === drawn) return;
    drawn = inputs;
    const rows = (lines ?? []).map((line) =>
      "ref" in line
        ? drawEntity(line, isTree, line.path in offsets)
        : h(
            "div",
            { "data-key": `${line.path}+`, style: `--depth: ${line.depth + 1}` },
            pager({ ...line, limit: CHILDREN }, (offset) => open(line.path, offset)),
          ),
    );
    list.role = isTree ? "tree" : "listbox";
    patch(list, rows.length ? rows : lines && empty(problem || "No entity matches."));
    list.setAttribute("aria-activedescendant", list.querySelector("[aria-selected=true]")?.id ?? "");
  }

  /**
   * @param {Get} get
   * @param {Ref[]} refs
   * @param {string} above the path of their parent
   * @returns {Promise<(EntityLine | PagerLine)[]>} their lines, and those of their open descendants
   */
  async function expand(get, refs, above) {
    const depth = above.split("/").length - 1;
    const offsets = opened.read();
    const branches = refs.map(async (ref) => {
      const path = `${above}/${ref.id}`;
      const total = ref.children ?? 0;
      if (!total || !(path in offsets)) return [{ ref, depth, path }];
      const offset = offsets[path] < total ? offsets[path] : 0;
      const { entities } = await get("entities", { tree: place().tree, parent: ref.id, offset, limit: CHILDREN });
      const rest = total > CHILDREN ? [{ path, depth: depth + 1, offset, shown: entities.length, total }] : [];
      return [{ ref, depth, path }, ...(await expand(get, entities, path)), ...rest];
    });
    return (await Promise.all(branches)).flat();
  }

  /** @param {Get} get */
  async function refresh(get) {
    const { search, type, tree } = place();
    const wanted = JSON.stringify([search, type, tree]);
    if (wanted !== filtered) [filtered, pages] = [wanted, []];
    try {
      const found = await get("entities", { search, type, tree, after: pages.at(-1), limit: LIMIT });
      [lines, more, problem] = [await expand(get, found.entities, ""), found.more, ""];
    } catch (error) {
      [lines, more, problem] = [[], false, refusal(error).message];
    }
  }

  const focus = () => toolbar.querySelector("input")?.select();
  return { element: h("section", { class: "column" }, toolbar, list), interval: 500, draw, refresh, focus };
}
