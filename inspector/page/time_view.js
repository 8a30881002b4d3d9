// The view of time: recording, rewinding, and what differs between two frames.

import { refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { announce, canChange, changeTime, game, selected } from "./state.js";
import { cellText, counted, empty, entityLink, iconButton, number, pager, select, size } from "./widgets.js";

/** @import { Difference, Get, Reads, Status, View } from "../shapes" */
/** @typedef {NonNullable<Status["recording"]>} Recording */

const LIMIT = 100;
const MIB = 2 ** 20;

/** @param {Difference} difference */
function drawDifference({ kind, entity, place, before, after }) {
  const isWhole = kind === "entity" || kind === "type";
  const verbs = kind === "entity" ? ["destroyed", "spawned"] : ["removed", "added"];
  const side = (/** @type {string | undefined} */ text) =>
    text === undefined ? h("span", { class: "faint" }, "none") : cellText({ text });
  const verdict = h(
    "span",
    { class: `badge ${after === undefined ? "error" : "good"}` },
    verbs[after === undefined ? 0 : 1],
  );
  return h(
    "tr",
    {},
    h("td", {}, entity ? entityLink(entity) : h("span", { class: "faint" }, "the world")),
    h("td", {}, h("bdi", {}, place)),
    h("td", {}, !isWhole && side(before)),
    h("td", {}, isWhole ? verdict : side(after)),
    h("td"),
  );
}

/** @returns {View} */
export function timeView() {
  const element = h("section", { class: "column time" });
  const settings = { budget: 64 * MIB, every: 1 };
  /** @type {{ from: number, to: number } | undefined} the user's choice; otherwise the present and the frame before */
  let chosen;
  /** @type {Reads["differences"] | undefined} */
  let result;
  /** @type {number | undefined} where the slider is, while the game has yet to get there */
  let wanted;
  let [compared, problem] = ["", ""];
  let offset = 0;
  const only = { isSelected: false, type: "" };

  /** @param {number} frame */
  async function rewind(frame) {
    const isBusy = wanted !== undefined;
    wanted = frame;
    if (isBusy) return;
    for (let sent; sent !== wanted;) await changeTime({ action: "rewind", frame: (sent = wanted) });
    [wanted, chosen, offset] = [undefined, undefined, 0];
    announce("refresh");
  }

  function pair() {
    const { frame = 0, paused, recording } = game.status ?? {};
    if (!recording) return undefined;
    return chosen ?? (paused && frame > recording.first ? { from: frame - 1, to: frame } : undefined);
  }

  /** @param {Recording | undefined} recording */
  function drawSettings(recording) {
    const { budget, every } = recording ?? settings;
    /** @param {Partial<typeof settings>} changes */
    const update = (changes) => {
      Object.assign(settings, { budget, every }, changes);
      if (recording) changeTime({ action: "record", ...settings });
    };
    const budgets = [...new Set([16, 64, 256, 1024, 4096].map((mib) => mib * MIB).concat(budget))];
    const periods = [...new Set([1, 2, 5, 10, 30, 60, every])];
    const onclick = () => changeTime({ action: "record", ...settings, ...(recording && { budget: 0 }) });
    return h(
      "div",
      { class: "toolbar wrap" },
      h(
        "button",
        { class: recording ? "" : "primary", onclick, disabled: !canChange() },
        recording ? "Stop recording" : "Record",
      ),
      select(
        "Budget",
        String(budget),
        budgets.map((bytes) => [String(bytes), `Up to ${size(bytes)}`]),
        (bytes) => update({ budget: Number(bytes) }),
      ),
      select(
        "Period",
        String(every),
        periods.map((n) => [String(n), n > 1 ? `Every ${n} frames` : "Every frame"]),
        (n) => update({ every: Number(n) }),
      ),
      h("span", { class: "spacer" }),
      recording && h("span", { class: "faint" }, `${counted(recording.count, "snapshot")}, ${size(recording.bytes)}`),
    );
  }

  /**
   * @param {Recording} recording
   * @param {number} frame
   */
  function drawSlider({ first, last, every }, frame) {
    const oninput = (/** @type {{ target: HTMLInputElement }} */ event) => rewind(event.target.valueAsNumber);
    const range = { min: first, max: Math.max(last, frame), value: wanted ?? frame };
    return h(
      "div",
      { class: "scrubber" },
      iconButton("left", "Back a snapshot", () => rewind(frame - 1), { disabled: frame <= first }),
      iconButton("right", "Forward a snapshot", () => rewind(frame + every), { disabled: frame >= last }),
      h("span", { class: "id" }, number(first)),
      h("input", {
        type: "range",
        "aria-label": "Frame",
        ...range,
        oninput,
        onpointerdown: () => changeTime({ action: "pause" }),
      }),
      h("span", { class: "id" }, number(range.max)),
    );
  }

  /** @param {Recording} recording */
  function drawComparison({ first, last }) {
    const frames = pair();
    /** @param {"from" | "to"} end */
    const box = (end) =>
      h("input", {
        type: "number",
        "aria-label": `Compare ${end}`,
        value: frames?.[end] ?? "",
        onchange(event) {
          [chosen, offset] = [{ from: first, to: last, ...frames, [end]: event.target.valueAsNumber || 0 }, 0];
          announce("refresh");
        },
      });
    const move = (/** @type {number} */ to) => {
      offset = to;
      announce("refresh");
    };
    const narrow = (/** @type {Partial<typeof only>} */ changes) => {
      Object.assign(only, changes);
      move(0);
    };
    const shown = frames && result;
    const titles = shown ? ["Entity", "What", `Frame ${number(shown.from)}`, `Frame ${number(shown.to)}`] : [];
    const verdict =
      result?.from === result?.to
        ? `The last snapshot up to either is that of frame ${number(result?.to ?? 0)}.`
        : "Nothing differs.";
    const advice = frames
      ? problem || (result ? verdict : "Comparing…")
      : "Pause or rewind to see what a frame has changed, or enter two frames.";
    return [
      h(
        "div",
        { class: "toolbar wrap" },
        h("strong", {}, "What differs"),
        "from frame",
        box("from"),
        "to",
        box("to"),
        select(
          "Only the type",
          only.type,
          [["", "All types"], ...[...game.types.keys()].map((name) => [name, name])],
          (type) => narrow({ type }),
        ),
        h(
          "label",
          {},
          h("input", {
            type: "checkbox",
            checked: only.isSelected,
            onchange: () => narrow({ isSelected: !only.isSelected }),
          }),
          " Selected entity",
        ),
        h("span", { class: "spacer" }),
        shown && pager({ offset, shown: shown.differences.length, limit: LIMIT, total: shown.total }, move),
      ),
      shown?.differences.length
        ? h(
            "div",
            { class: "scroll" },
            h(
              "table",
              { "aria-label": "Differences" },
              h(
                "thead",
                {},
                h(
                  "tr",
                  {},
                  titles.map((title) => h("th", {}, title)),
                  h("th", { class: "rest" }),
                ),
              ),
              h("tbody", {}, shown.differences.map(drawDifference)),
            ),
          )
        : empty(advice),
    ];
  }

  function draw() {
    const { recording, frame = 0, read_only } = game.status ?? {};
    const advice = read_only
      ? "This inspector is read-only, so it can neither pause nor rewind."
      : "Record to rewind the world and compare its frames. Each snapshot costs the game a world:save, and the oldest are dropped to stay within the budget.";
    patch(
      element,
      drawSettings(recording),
      recording ? [drawSlider(recording, frame), drawComparison(recording)] : empty(advice),
    );
  }

  /**
   * A comparison cannot be spread over frames, so each is asked for only once.
   * @param {Get} get
   */
  async function refresh(get) {
    const frames = wanted === undefined ? pair() : undefined;
    const params = { ...frames, id: only.isSelected ? selected() : undefined, type: only.type || undefined, offset };
    const key = JSON.stringify([params, game.status?.run, game.status?.paused && game.status.recording]);
    if (!frames || key === compared) return;
    try {
      [result, problem] = [await get("differences", { ...params, limit: LIMIT }), ""];
    } catch (error) {
      [result, problem] = [undefined, refusal(error).message];
    }
    compared = key;
  }

  return {
    element,
    interval: 150,
    draw,
    refresh,
    focus: () => /** @type {HTMLElement | null} */ (element.querySelector("[type=range]"))?.focus(),
  };
}
