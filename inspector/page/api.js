// Calls the game's HTTP API, and repeats calls at a rate that the game can afford.

/** @import { Changes, Get, Params, Reads } from "../shapes" */

/** A poller rests this many times as long as its last requests took the game. */
const REST_PER_COST = 100;
const MAX_REST_MS = 10_000;
/** A browser opens six connections to a host, and the status and the user's changes must not wait for one. */
const MAX_POLLS = 4;
const MAX_BODY_BYTES = 65_536;

/** An answer that is not a success. Status 0 means that none came. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {{ line?: number, held?: number, cost?: number }} [details] `cost` is the milliseconds that it took the game
   */
  constructor(message, status, { line, held, cost } = {}) {
    super(message);
    this.status = status;
    this.line = line;
    this.held = held;
    this.cost = cost;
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
  const cost = Number(response.headers.get("Server-Timing")?.split("dur=")[1] ?? 0);
  if (!response.ok) throw new ApiError(body.error, response.status, { ...body, cost });
  return { body, cost };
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
  const body = new TextEncoder().encode(JSON.stringify(params));
  // The server would close the connection, and a browser that is still sending then does not read the answer.
  if (body.length > MAX_BODY_BYTES) throw new ApiError("a request may have at most 64 KiB", 413);
  return (await request(`api/${route}`, { method: "POST", body })).body;
}

let polls = 0;
/** @type {((value?: unknown) => void)[]} */
const waiting = [];

/**
 * Makes a request of a poller's once a connection is free, unless it is no longer wanted by then.
 * @param {string} url
 * @param {() => boolean} isWanted
 */
async function poll(url, isWanted) {
  if (polls === MAX_POLLS) await new Promise((resolve) => waiting.push(resolve));
  else polls++;
  try {
    const answer = isWanted() && (await request(url, {}));
    if (answer && isWanted()) return answer;
    throw new ApiError("abandoned", 0);
  } finally {
    const next = waiting.shift();
    if (next) next();
    else polls--;
  }
}

/** Runs some requests again and again while the page is visible. */
export class Poller {
  #work;
  #interval;
  #timer = 0;
  #latest = 0;
  #running = 0;
  #isDue = false;

  /**
   * @param {(get: Get) => Promise<void>} work
   * @param {() => number} interval the fewest milliseconds between two runs
   */
  constructor(work, interval) {
    this.#work = work;
    this.#interval = interval;
  }

  /**
   * Abandons the run in progress, whose answers may be about something else, and starts another. The game still works on
   * an abandoned request, so a third run waits for one of two to end.
   */
  async restart() {
    const run = ++this.#latest;
    clearTimeout(this.#timer);
    this.#isDue = this.#running === 2;
    if (this.#isDue) return;
    let spent = 0;
    /** @type {Get} */
    const counted = async (route, params = {}) => {
      const { body, cost } = await poll(`api/${route}?${encode(params)}`, () => run === this.#latest).catch((error) => {
        spent += error.cost ?? 0;
        throw run === this.#latest ? error : new ApiError("abandoned", 0);
      });
      spent += cost;
      return body;
    };
    this.#running++;
    try {
      if (!document.hidden) await this.#work(counted);
    } catch (error) {
      // The header says when the game is lost, and a view shows the errors that are its own.
      if (!(error instanceof ApiError)) reportError(error);
    }
    this.#running--;
    const rest = Math.max(this.#interval(), Math.min(spent * REST_PER_COST, MAX_REST_MS));
    if (this.#isDue) this.restart();
    else if (run === this.#latest) this.#timer = setTimeout(() => this.restart(), rest);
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
