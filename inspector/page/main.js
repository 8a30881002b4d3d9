// Starts the page: shows the view that the address names, and keeps it and the game's status up to date.

import { ApiError, Poller, get } from "./api.js";
import { entityList } from "./entity_list.js";
import { entityPanel } from "./entity_panel.js";
import { graphView } from "./graph_view.js";
import { drawHeader, listenForKeys } from "./header.js";
import { logView } from "./log_view.js";
import { luaView } from "./lua_view.js";
import { memoryPanel } from "./memory_panel.js";
import { queryView } from "./query_view.js";
import { announce, events, game, place, readTypes } from "./state.js";
import { systemsView } from "./systems_view.js";
import { timeView } from "./time_view.js";

/** @import { LogEntry, View } from "../shapes" */

const STATUS_MS = 200;
const SILENCE_MS = 3000;
const LOG_LENGTH = 500;

/** @type {Map<string | undefined, View>} */
const views = new Map(
  Object.entries({
    entities: entityList(),
    graph: graphView(),
    query: queryView(),
    lua: luaView(),
    systems: systemsView(),
    time: timeView(),
    log: logView(),
  }),
);
const [entity, memory] = [entityPanel(), memoryPanel()];

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const currentView = () => /** @type {View} */ (views.get(place().view) ?? views.get("entities"));
const currentPanel = () => (place().view === "systems" ? memory : entity);

function draw() {
  drawHeader(part("header"), part("banner"));
  for (const [holder, view] of /** @type {const} */ ([
    [part("view"), currentView()],
    [part("panel"), currentPanel()],
  ])) {
    if (view.element.parentElement !== holder) holder.replaceChildren(view.element);
    view.draw();
  }
}

/**
 * @param {() => View} current
 * @param {HTMLElement} holder
 */
function pollerOf(current, holder) {
  return new Poller(
    async (counted) => {
      await current().refresh(counted);
      holder.ariaBusy = "false";
      current().draw();
    },
    () => current().interval,
  );
}

const typesPoller = new Poller(
  async (counted) => {
    game.types = new Map((await readTypes(counted, false)).map((type) => [type.name, type]));
    draw();
  },
  () => 2000,
);
const sourcesPoller = new Poller(
  async (counted) => {
    if (currentPanel() === entity) await entity.refreshSources(counted);
    entity.draw();
  },
  () => 500,
);
const pollers = [pollerOf(currentView, part("view")), pollerOf(currentPanel, part("panel")), sourcesPoller];

function refresh() {
  part("view").ariaBusy = part("panel").ariaBusy = "true";
  draw();
  for (const poller of pollers) poller.restart();
}

/** @param {LogEntry} entry */
function addToLog(entry) {
  if (entry.count > 1 && game.log.at(-1)?.text === entry.text) game.log.pop();
  game.log = [...game.log, entry].slice(-LOG_LENGTH);
  if (entry.level === "error") game.notice = entry.text.split("\nstack traceback:")[0];
  if (entry.level === "reload") game.notice = "";
}

/** Unlike the pollers, this goes on while the page is hidden, since a frame is held only for a page that is there. */
async function followStatus() {
  let lastEntry = 0;
  for (;;) {
    const [before, wasLost] = [game.status, game.lost];
    try {
      const status = await get("status", { after: lastEntry }, AbortSignal.timeout(SILENCE_MS));
      const isNewRun = Boolean(before) && before?.run !== status.run;
      // A change of the user's may have brought a newer status meanwhile.
      if (game.status === before) game.status = status;
      game.lost = "";
      if (isNewRun) game.notice = "";
      else status.log.forEach(addToLog);
      lastEntry = isNewRun ? 0 : (status.log.at(-1)?.number ?? lastEntry);
      if (isNewRun || status.schema !== before?.schema) typesPoller.restart();
      if (isNewRun || wasLost) announce("refresh");
    } catch (error) {
      const isRefused = error instanceof ApiError && error.status === 403;
      game.lost = isRefused
        ? "The game has another token now. Open the address that it has printed."
        : "The game has stopped answering. This page goes on when it returns with the same port and token.";
    }
    if (game.lost !== wasLost || ["log", "time"].includes(place().view ?? "")) draw();
    else drawHeader(part("header"), part("banner"));
    await new Promise((resolve) => setTimeout(resolve, STATUS_MS));
  }
}

events.addEventListener("draw", draw);
events.addEventListener("refresh", refresh);
addEventListener("hashchange", refresh);
addEventListener("resize", draw);
document.addEventListener("visibilitychange", refresh);
listenForKeys(() => currentView().focus?.());
refresh();
followStatus();
