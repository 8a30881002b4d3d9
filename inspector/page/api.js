// Calls the game's HTTP API, and repeats calls at a rate that the game can afford.

/** @import { Changes, Get, Params, Reads } from "../shapes" */

/** A poller rests this many times as long as its last requests took the game. */
const REST_PER_COST = 100;
const MAX_REST_MS = 10_000;

/** An answer that is not a success. Status 0 means that none came. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {number} [line]
   */
  constructor(message, status, line) {
    super(message);
    this.status = status;
    this.line = line;
  }
}

/**
 * @param {string} url
 * @param {RequestInit} options
 * @returns {Promise<{ body: any, cost: number }>} with the milliseconds that it took the game
 */
async function request(url, options) {
  let response, body;
  try {
    response = await fetch(url, options);
    body = await response.json();
  } catch {
    throw new ApiError(response ? `the server answered ${response.status}` : "the game cannot be reached", 0);
  }
  if (!response.ok) throw new ApiError(body.error, response.status, body.line);
  return { body, cost: Number(response.headers.get("Server-Timing")?.split("dur=")[1] ?? 0) };
}

/**
 * @param {Params} params
 * @returns {string} those that are defined, as a query string
 */
export function encode(params) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

/**
 * @template {keyof Reads} Route
 * @param {Route} route
 * @param {Params} [params]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reads[Route]>}
 */
export async function get(route, params = {}, signal) {
  return (await request(`api/${route}?${encode(params)}`, { signal })).body;
}

/**
 * @template {keyof Changes} Route
 * @param {Route} route
 * @param {Params} params
 * @returns {Promise<Changes[Route]>}
 */
export async function post(route, params) {
  return (await request(`api/${route}`, { method: "POST", body: JSON.stringify(params) })).body;
}

/** Runs some requests again and again while the page is visible. */
export class Poller {
  #work;
  #interval;
  #timer = 0;
  #run = new AbortController();

  /**
   * @param {(get: Get) => Promise<void>} work
   * @param {() => number} interval the fewest milliseconds between two runs
   */
  constructor(work, interval) {
    this.#work = work;
    this.#interval = interval;
  }

  /** Abandons the run in progress, whose answers may be about something else, and starts another. */
  async restart() {
    this.#run.abort();
    clearTimeout(this.#timer);
    const { signal } = (this.#run = new AbortController());
    let spent = 0;
    /** @type {Get} */
    const counted = async (route, params = {}) => {
      const { body, cost } = await request(`api/${route}?${encode(params)}`, { signal });
      if (signal.aborted) throw new ApiError("abandoned", 0);
      spent += cost;
      return body;
    };
    try {
      if (!document.hidden) await this.#work(counted);
    } catch (error) {
      // The header says when the game is lost, and a view shows the errors that are its own.
      if (!(error instanceof ApiError)) reportError(error);
    }
    if (signal.aborted) return;
    const rest = Math.max(this.#interval(), Math.min(spent * REST_PER_COST, MAX_REST_MS));
    this.#timer = setTimeout(() => this.restart(), rest);
  }
}

/**
 * Returns a refusal of the game's as a value, and throws any other error on.
 * @param {unknown} error
 * @returns {ApiError}
 */
export function refusal(error) {
  if (error instanceof ApiError && [400, 404, 422].includes(error.status)) return error;
  throw error;
}
