// A query finds its rows in one piece, so a slow one makes a frame late each time. This stops repeating such a query.

import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { announce, game } from "./state.js";

/** @import { Get, Params, Reads } from "../shapes" */

const SLOW_MS = 4;

export function queryPacer() {
  let [asked, held, slowRuns] = ["", 0, 0];
  /** Makes a run that the user asks for a new request, which the game does not hold back as it does a repeated one. */
  let attempt = 0;

  // One slow run among fast ones may be the garbage collector's doing.
  const isStopped = () => slowRuns > 1 && !game.status?.paused;

  /** @param {number | undefined} ms undefined while no frames run */
  function note(ms) {
    if (ms !== undefined) [held, slowRuns] = [ms, ms > SLOW_MS ? slowRuns + 1 : 0];
  }

  function runAgain() {
    attempt++;
    announce("refresh");
  }

  return {
    runAgain,

    /**
     * @template {"query" | "graph"} Route
     * @param {Get} get
     * @param {Route} route
     * @param {Params} params
     * @returns {Promise<Reads[Route] | undefined>} undefined if the last answer is to stay
     */
    async ask(get, route, params) {
      const key = JSON.stringify([params, attempt, game.status?.run]);
      if (key !== asked) [asked, slowRuns] = [key, 1];
      if (isStopped()) return undefined;
      try {
        const answer = await get(route, { ...params, attempt });
        note(answer.held);
        return answer;
      } catch (error) {
        if (error instanceof ApiError) note(error.held);
        throw error;
      }
    },

    /** Forgets the last query, once its answer is no longer shown. */
    reset() {
      [asked, slowRuns] = ["", 0];
    },

    drawNotice() {
      return (
        isStopped() &&
        h(
          "div",
          { class: "toolbar wrap notice", "data-key": "notice" },
          h("span", { class: "badge warning" }, "not live"),
          h("span", {}, `This query holds a frame for ${Math.round(held)} ms, so it repeats only while paused.`),
          h("button", { onclick: runAgain }, "Run again"),
        )
      );
    },
  };
}
