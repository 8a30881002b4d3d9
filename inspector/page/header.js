// The bar of tabs and controls at the top of the page, the banner below it, and the keys that work everywhere.

import { h, patch } from "./dom.js";
import { pickEntity } from "./picker.js";
import { addressWith, announce, canChange, changeTime, game, go, place, stored } from "./state.js";
import { counted, iconButton, number, size } from "./widgets.js";

export const TABS = {
  entities: "Entities",
  graph: "Graph",
  query: "Query",
  lua: "Lua",
  systems: "Systems",
  time: "Time",
  log: "Log",
};

const theme = stored(localStorage, "theme", "");
/** @type {import("../shapes").LogEntry | undefined} the newest entry that the user has seen */
let lastRead;

function applyTheme() {
  document.documentElement.style.colorScheme = theme.read();
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  theme.write(theme.read() && theme.read() !== system ? "" : system === "dark" ? "light" : "dark");
  applyTheme();
}

const togglePause = () => changeTime({ action: game.status?.paused ? "resume" : "pause" });
const stepFrame = () => changeTime({ action: "step_frame" });
const stepSystem = () => changeTime({ action: "step_system" });

function showKeys() {
  const keys = [
    ["1 to 7", "Show a view"],
    ["/", "Move to the view's search box, editor or slider"],
    ["G", "Go to an entity"],
    ["P", "Pause or resume"],
    ["F", "Step a frame"],
    ["S", "Step a system"],
    ["Arrows", "Move through a list or a tree, or pan the graph"],
    ["+ and −", "Zoom the graph"],
    ["Enter", "Store the value that you have typed"],
    ["Esc", "Leave a box, or dismiss the banner"],
  ];
  const rows = keys.map(([key, action]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, action)]);
  const dialog = h("dialog", { class: "keys", "aria-label": "Keys" }, h("dl", {}, rows));
  dialog.onclick = () => dialog.close();
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

function dismiss() {
  game.notice = "";
  announce("draw");
}

/** @param {() => void} focusView */
export function listenForKeys(focusView) {
  applyTheme();
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || target.closest("dialog")) return;
    if (target.matches("textarea, select, input:not([type=checkbox], [type=range])")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const view = /^\d$/.test(event.key) ? Object.keys(TABS)[Number(event.key) - 1] : undefined;
    /** @type {Record<string, (() => unknown) | undefined>} */
    const actions = {
      "/": focusView,
      "?": showKeys,
      Escape: dismiss,
      g: () => pickEntity("Go to").then((id) => id && go({ id })),
      ...(canChange() && { p: togglePause, f: stepFrame, s: stepSystem }),
    };
    const action = view ? () => go({ view }) : actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (action) event.preventDefault();
    action?.();
  });
}

function drawTabs() {
  if (place().view === "log") lastRead = game.log.at(-1);
  const unread = game.log
    .slice(lastRead ? game.log.indexOf(lastRead) + 1 : 0)
    .filter(({ level }) => level !== "reload");
  const level = unread.some((entry) => entry.level === "error") ? "error" : "warning";
  const tabs = Object.entries(TABS).map(([view, title]) =>
    h(
      "a",
      { href: addressWith({ view }), "aria-current": view === place().view ? "page" : undefined },
      title,
      view === "log" && unread.length > 0 && h("span", { class: `badge ${level}` }, unread.length),
    ),
  );
  return h("nav", { "aria-label": "Views" }, tabs);
}

/**
 * @param {HTMLElement} header
 * @param {HTMLElement} banner
 */
export function drawHeader(header, banner) {
  const { status, lost, notice } = game;
  const state = lost
    ? "lost"
    : !status
      ? "connecting"
      : status.paused
        ? "paused"
        : status.read_only
          ? "read-only"
          : "running";
  const props = { disabled: !canChange() };
  document.title = status?.script ? `${status.script.split("/").pop()} · kin` : "kin inspector";
  document.body.classList.toggle("lost", Boolean(lost));
  patch(
    header,
    h("h1", {}, h("img", { src: "icon.svg", alt: "" }), "kin"),
    drawTabs(),
    h("span", { class: "spacer" }),
    status &&
      h("span", { class: "totals" }, `${counted(status.entities, "entity", "entities")} · ${size(status.bytes)}`),
    h(
      "div",
      { class: "transport" },
      iconButton(status?.paused ? "play" : "pause", status?.paused ? "Resume" : "Pause", togglePause, props),
      iconButton("frame", "Step a frame", stepFrame, props),
      iconButton("system", "Step a system", stepSystem, props),
      h("span", { class: "frame" }, status && `frame ${number(status.frame)}`),
      h("span", { class: `state ${state}` }, status?.next_system && !lost ? `before ${status.next_system}` : state),
    ),
    iconButton("theme", "Switch between light and dark", switchTheme),
    iconButton("keys", "Keys", showKeys),
  );
  patch(
    banner,
    (lost || notice) && h("div", {}, h("pre", {}, lost || notice), !lost && iconButton("close", "Dismiss", dismiss)),
  );
}
