// The view that draws the links around an entity, or around a query's result.

import { refusal } from "./api.js";
import { h, patch, svg } from "./dom.js";
import { BOX_HEIGHT, border, layOut } from "./graph_layout.js";
import { queryPacer } from "./query_pacer.js";
import { announce, game, go, place, selected } from "./state.js";
import { counted, empty, iconButton, kindOf, linkColour, linkPairs, number, select } from "./widgets.js";

/** @import { Box, Point } from "./graph_layout.js" */
/** @import { Get, Graph, View } from "../shapes" */
/** @typedef {{ key: string, text: string, detail: string, title: string, class: string, activate(): void }} Node */
/** @typedef {{ from: string, to: string, type: string, data: string, isStub?: boolean, isCross?: boolean }} Edge */

/** How many links of one list the game sends for a lone centre. */
const WINDOW = 12;
const MAX_CAPTIONS = 28;
const MAX_TEXT = 22;
const CAPTION_HEIGHT = 11;
const PAN_STEP = 60;

const ruler = document.createElement("canvas").getContext("2d");

/**
 * @param {string} text
 * @param {number} size of the font
 */
function widthOf(text, size) {
  if (ruler) ruler.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  return Math.ceil(ruler?.measureText(text).width ?? 80);
}

/** @param {string} text */
const shorten = (text) => (text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT - 1)}…` : text);

/** The link types that the user has turned off. */
const hiddenTypes = () => place().hide?.split("\n") ?? [];

/**
 * Returns a function that takes the room for a caption, or returns false if that would cover a node or another caption.
 * @param {Box[]} boxes
 */
function captionRoom(boxes) {
  const taken = boxes.map((box) => ({ ...box, height: BOX_HEIGHT }));
  return (/** @type {Point} */ { x, y }, /** @type {string} */ text) => {
    const [width, height] = [widthOf(text, 10) + 4, CAPTION_HEIGHT];
    const isFree = taken.every(
      (other) => 2 * Math.abs(x - other.x) > width + other.width || 2 * Math.abs(y - other.y) > height + other.height,
    );
    if (isFree) taken.push({ key: "", x, y, width, height });
    return isFree;
  };
}

/**
 * @param {Edge} edge
 * @param {Box} from
 * @param {Box} to
 * @param {number} nth among the edges between these two, which bend apart
 * @param {false | ReturnType<typeof captionRoom>} takeRoom false to show its caption only when an end is pointed at
 */
function drawEdge(edge, from, to, nth, takeRoom) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const bend =
    ((edge.isCross ? 0.8 + nth : Math.ceil(nth / 2)) * 34 * (nth % 2 ? 1 : -1) * (from.key < to.key ? 1 : -1)) /
    (Math.hypot(dx, dy) || 1);
  const isLoop = from === to;
  const control = isLoop
    ? { x: from.x, y: from.y - 56 - 20 * nth }
    : { x: from.x + dx / 2 - dy * bend, y: from.y + dy / 2 + dx * bend };
  const start = isLoop ? { x: from.x - 14, y: from.y - BOX_HEIGHT / 2 } : border(from, control);
  const end = isLoop ? { x: from.x + 14, y: start.y } : border(to, control);
  const angle = (Math.atan2(end.y - control.y, end.x - control.x) * 180) / Math.PI;
  /** @type {(t: number) => Point} */
  const along = (t) => ({
    x: (1 - t) ** 2 * start.x + 2 * t * (1 - t) * control.x + t ** 2 * end.x,
    y: (1 - t) ** 2 * start.y + 2 * t * (1 - t) * control.y + t ** 2 * end.y,
  });
  const caption = shorten(`${edge.type} ${edge.data}`);
  const spot = takeRoom && [0.5, 0.35, 0.65, 0.2, 0.8].map(along).find((point) => takeRoom(point, caption));
  const isSymmetric = game.types.get(edge.type)?.inverse === edge.type;
  const ends = `${edge.from} ${edge.to}`;
  return svg(
    "g",
    {
      class: `edge ${linkColour(edge.type)} ${edge.isStub ? "stub" : edge.isCross ? "cross" : ""}`,
      "data-key": `${ends} ${edge.type}`,
      "data-ends": ends,
    },
    svg("title", {}, `${edge.type} ${edge.data}`),
    svg("path", { d: `M${start.x} ${start.y}Q${control.x} ${control.y} ${end.x} ${end.y}` }),
    !isSymmetric &&
      svg("polygon", { points: "0,0 -7,-3.2 -7,3.2", transform: `translate(${end.x} ${end.y}) rotate(${angle})` }),
    svg("text", { ...(spot || along(0.5)), class: spot ? "" : "on-hover" }, caption),
  );
}

/**
 * @param {Node} node
 * @param {Box} box
 */
function drawNode(node, { x, y, width }) {
  const props = {
    class: `node ${node.class}`,
    "data-key": node.key,
    transform: `translate(${x} ${y})`,
    tabindex: 0,
    role: "button",
    "aria-label": node.title,
    onclick: node.activate,
    onkeydown: (/** @type {KeyboardEvent} */ event) => ["Enter", " "].includes(event.key) && node.activate(),
  };
  return svg(
    "g",
    props,
    svg("title", {}, node.title),
    svg("rect", { x: -width / 2, y: -BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: 6 }),
    svg("text", {}, node.text, node.detail && svg("tspan", {}, ` ${node.detail}`)),
  );
}

/**
 * Gives each node a neighbour that is nearer the centre. Those links alone are laid out, and the rest are drawn faintly
 * across them, since a tree stays readable where a web does not.
 * @param {Graph} graph
 */
function findParents({ nodes, edges }) {
  const depths = new Map(nodes.map(({ id, depth }) => [id, depth]));
  /** @type {Map<number, number>} */
  const parents = new Map();
  for (const [a, b] of edges.flatMap(({ from, to }) => [
    [from, to],
    [to, from],
  ])) {
    if (!parents.has(b) && (depths.get(a) ?? 0) < (depths.get(b) ?? 0)) parents.set(b, a);
  }
  return parents;
}

/** @returns {View} */
export function graphView() {
  const toolbar = h("div", { class: "toolbar wrap link-types" });
  const message = h("div", { class: "overlay" });
  const drawing = svg("g");
  const canvas = svg("svg", { class: "graph", "aria-label": "Link graph" }, drawing);
  /** @type {Graph | undefined} */
  let graph;
  /** @type {Map<string, Box>} */
  let boxes = new Map();
  /** @type {{ x: number, y: number, scale: number } | undefined} where the user has moved to; otherwise all is fitted */
  let camera;
  let [laidOut, subject, problem, hovered] = ["", "", "", ""];
  let offset = 0;
  const pacer = queryPacer();
  const notice = h("div");

  /**
   * Turns the game's answer into what is drawn. The links that a lone centre has too many of become one node a type.
   * @param {Graph} answer
   */
  function toDrawing(answer) {
    const centre = place().terms === undefined ? answer.nodes[0]?.id : undefined;
    /** @type {Node[]} */
    const nodes = answer.nodes.map((ref) => {
      const unseen = answer.more.reduce((sum, { id, count }) => sum + (id === ref.id && id !== centre ? count : 0), 0);
      return {
        key: String(ref.id),
        text: shorten(ref.label ?? `${kindOf(ref)} …${String(ref.id).slice(-3)}`),
        detail: unseen ? `+${number(unseen)}` : "",
        title: `${ref.label ?? kindOf(ref)} ${ref.id}`,
        class: `${ref.depth ? "" : "centre"} ${ref.id === selected() ? "selected" : ""} ${ref.state ?? ""}`,
        activate: () => go({ id: ref.id }),
      };
    });
    const parents = findParents(answer);
    const centres = new Set(answer.nodes.filter(({ depth }) => depth === 0).map(({ id }) => id));
    /** @type {Edge[]} */
    const edges = answer.edges.map(({ from, to, type, cells }) => {
      const data = cells.map(({ text }) => (/^-?\d+\.\d{3,}$/.test(text) ? Number(text).toFixed(2) : text)).join(", ");
      const isCross = parents.get(from) !== to && parents.get(to) !== from && !(centres.has(from) && centres.has(to));
      return { from: String(from), to: String(to), type, data, isCross };
    });
    for (const [index, { id, type, direction, count }] of answer.more.entries()) {
      if (id !== centre) continue;
      const [key, text] = [`more-${index}`, `${number(count)} more`];
      const activate = () => {
        offset += WINDOW;
        announce("refresh");
      };
      nodes.push({ key, text, detail: "", title: `${text} by ${type}`, class: `more ${linkColour(type)}`, activate });
      const [from, to] = direction === "out" ? [String(id), key] : [key, String(id)];
      edges.push({ from, to, type, data: "", isStub: true });
    }
    return { nodes, edges };
  }

  function viewpoint() {
    if (camera) return camera;
    const { width, height } = canvas.getBoundingClientRect();
    const xs = [...boxes.values()].flatMap((box) => [box.x - box.width / 2, box.x + box.width / 2]);
    const ys = [...boxes.values()].map((box) => box.y);
    const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
    const scale = Math.min(width / (right - left + 50), height / (bottom - top + 80), 1.2);
    return { x: width / 2 - (scale * (left + right)) / 2, y: height / 2 - (scale * (top + bottom)) / 2, scale };
  }

  /** Applies the camera, and dims what the node under the pointer is not linked to. */
  function aim() {
    if (!boxes.size) return;
    const { x, y, scale } = viewpoint();
    drawing.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    const edges = [...drawing.querySelectorAll(".edge")];
    const ends = edges.map((edge) => edge.getAttribute("data-ends")?.split(" ") ?? []);
    edges.forEach((edge, i) => edge.classList.toggle("near", ends[i].includes(hovered)));
    canvas.classList.toggle("pointing", boxes.has(hovered));
  }

  function drawGraph() {
    const { nodes, edges } = graph ? toDrawing(graph) : { nodes: [], edges: [] };
    const sized = nodes.map((node) => ({ key: node.key, width: widthOf(`${node.text} ${node.detail}`, 12) + 20 }));
    const pairs = edges
      .filter((edge) => !edge.isCross)
      .sort((a, b) => a.type.localeCompare(b.type))
      .map(({ from, to }) => [from, to]);
    const shape = JSON.stringify([sized, pairs]);
    if (shape !== laidOut) [boxes, laidOut] = [layOut(sized, pairs, boxes), shape];
    const boxOf = (/** @type {string} */ key) => /** @type {Box} */ (boxes.get(key));
    /** @type {Map<string, number>} */
    const between = new Map();
    const takeRoom = pairs.length <= MAX_CAPTIONS && captionRoom([...boxes.values()]);
    const lines = edges.map((edge) => {
      const pair = [edge.from, edge.to].sort().join();
      between.set(pair, (between.get(pair) ?? -1) + 1);
      return drawEdge(edge, boxOf(edge.from), boxOf(edge.to), between.get(pair) ?? 0, !edge.isCross && takeRoom);
    });
    patch(
      drawing,
      lines,
      nodes.map((node) => drawNode(node, boxOf(node.key))),
    );
    canvas.classList.toggle("crowded", edges.length - pairs.length > MAX_CAPTIONS);
    aim();
  }

  function drawToolbar() {
    const { depth = "1", terms } = place();
    const hidden = hiddenTypes();
    const chips = linkPairs().map(({ name, inverse }) => {
      const isOn = !hidden.includes(name);
      const hide = (isOn ? [...hidden, name] : hidden.filter((other) => other !== name)).join("\n");
      const props = {
        class: `toggle ${linkColour(name)}`,
        "aria-pressed": isOn,
        onclick: () => go({ hide }, "replace"),
      };
      return h(
        "button",
        { ...props, title: inverse && `Its inverse is ${inverse}`, "data-key": name },
        h("bdi", {}, name),
      );
    });
    const depths = [0, 1, 2, 3, 4, 5, 6].map((level) => [String(level), `Depth ${level}`]);
    const fit = () => {
      camera = undefined;
      draw();
    };
    patch(
      toolbar,
      terms !== undefined &&
        h(
          "span",
          { class: "chip" },
          h("code", {}, terms),
          graph?.total !== undefined && h("span", { class: "id" }, counted(graph.total, "row")),
          iconButton("close", "Show the selected entity instead", () => go({ terms: "" })),
        ),
      select("Depth", depth, depths, (level) => go({ depth: level }, "replace")),
      chips,
      h("span", { class: "spacer" }),
      h("button", { onclick: fit, disabled: !camera }, "Fit"),
    );
  }

  function draw() {
    drawToolbar();
    patch(notice, pacer.drawNotice());
    drawGraph();
    const advice =
      place().terms || selected() ? "Waiting for the game…" : "Select an entity, or draw a query from the console.";
    patch(message, !graph?.nodes.length && empty(problem || (graph ? "Nothing matches." : advice)));
  }

  /** @param {Get} get */
  async function refresh(get) {
    const { terms, depth, id } = place();
    if (subject !== (terms ?? id ?? ""))
      [subject, offset, camera, boxes, laidOut] = [terms ?? id ?? "", 0, undefined, new Map(), ""];
    const shown = linkPairs().filter(({ name }) => !hiddenTypes().includes(name));
    const types = place().hide === undefined ? undefined : shown.map(({ name }) => name).join("\n");
    try {
      if (terms) {
        const answer = await pacer.ask(get, "graph", { terms, depth, types });
        if (answer) [graph, problem] = [answer, ""];
      } else {
        pacer.reset();
        [graph, problem] = [id ? await get("graph", { id, depth, types, offset }) : undefined, ""];
      }
    } catch (error) {
      [graph, problem] = [undefined, refusal(error).message];
    }
  }

  /**
   * @param {number} by a factor
   * @param {Point} around what stays in place, from the canvas's corner
   */
  function zoom(by, around) {
    const { x, y, scale } = viewpoint();
    const factor = Math.min(Math.max(scale * by, 0.1), 4) / scale;
    camera = { x: around.x - (around.x - x) * factor, y: around.y - (around.y - y) * factor, scale: scale * factor };
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  function pan(dx, dy) {
    const { x, y, scale } = viewpoint();
    camera = { x: x + dx, y: y + dy, scale };
  }

  /** @param {Event} event */
  function pointAt({ target }) {
    hovered = /** @type {Element} */ (target).closest(".node")?.getAttribute("data-key") ?? "";
  }

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    if (boxes.size) zoom(Math.exp(-event.deltaY / 500), { x: event.clientX - left, y: event.clientY - top });
    aim();
  });
  canvas.addEventListener("pointermove", (event) => {
    pointAt(event);
    if (event.buttons === 1 && !hovered && boxes.size) pan(event.movementX, event.movementY);
    aim();
  });

  const stage = h("div", { class: "stage" }, canvas, message);
  stage.addEventListener("focusin", (event) => {
    pointAt(event);
    aim();
  });
  stage.addEventListener("focusout", () => {
    hovered = "";
    aim();
  });
  stage.addEventListener("keydown", (event) => {
    const middle = { x: stage.clientWidth / 2, y: stage.clientHeight / 2 };
    const action = {
      ArrowLeft: () => pan(PAN_STEP, 0),
      ArrowRight: () => pan(-PAN_STEP, 0),
      ArrowUp: () => pan(0, PAN_STEP),
      ArrowDown: () => pan(0, -PAN_STEP),
      "+": () => zoom(1.25, middle),
      "=": () => zoom(1.25, middle),
      "-": () => zoom(0.8, middle),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
    aim();
  });

  const element = h("section", { class: "column" }, toolbar, notice, stage);
  const focus = () => /** @type {SVGElement | null} */ (drawing.querySelector(".node"))?.focus();
  return { element, interval: 700, draw, refresh, focus };
}
