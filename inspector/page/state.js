// What the parts of the page share: the user's place, which is kept in the address, and what is known of the game.

import { ApiError, encode, post } from "./api.js";

/** @import { Changes, Get, LogEntry, Params, Status, Type } from "../shapes" */

export const game = {
  /** @type {Status | undefined} */
  status: undefined,
  /** Why the game cannot be reached, or "". */
  lost: "",
  /** @type {Map<string, Type>} in the order of their declaration */
  types: new Map(),
  /** @type {LogEntry[]} */
  log: [],
  /** What the banner shows: the game's last error, or why it has refused a change. */
  notice: "",
};

/** Sends "draw" when what is known has changed, and "refresh" when the game must be asked again too. */
export const events = new EventTarget();

/** @param {"draw" | "refresh"} name */
export function announce(name) {
  events.dispatchEvent(new Event(name));
}

/** @returns {Record<string, string | undefined>} the address's parameters, with the name of the `view` */
export function place() {
  const [view, query] = location.hash.replace(/^#\/?/, "").split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), view: view || "entities" };
}

/**
 * @param {Params} changes an undefined or empty value removes a parameter
 * @returns {string} the address of the present place with those changes
 */
export function addressWith(changes) {
  const { view, ...params } = { ...place(), ...changes };
  const query = encode(Object.fromEntries(Object.entries(params).filter(([, value]) => value !== "")));
  return `#/${view}${query && "?"}${query}`;
}

/**
 * @param {Params} changes
 * @param {"push" | "replace"} [how] whether the browser's Back button returns to the present place
 */
export function go(changes, how = "push") {
  history[`${how}State`](null, "", addressWith(changes));
  announce("refresh");
}

export function selected() {
  return Number(place().id) || undefined;
}

export function canChange() {
  return Boolean(game.status && !game.status.read_only && !game.lost);
}

/** What the banner has said about the last change that failed. The next that succeeds takes it away. */
let lastFailure = "";

/** @param {ApiError} error */
function describeFailure({ status, message }) {
  if (status === 0 || status === 503) return `The change may or may not have been made: ${message}`;
  return `${/\(in on_\w+ of /.test(message) ? "The change was made, but a hook failed" : "Refused"}: ${message}`;
}

/**
 * Asks the game for a change. If that is refused, the banner says why, and the result is undefined.
 * @template {keyof Changes} Route
 * @param {Route} route
 * @param {Params} params
 */
export async function change(route, params) {
  try {
    const result = await post(route, params);
    if (game.notice === lastFailure) game.notice = "";
    return result;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    game.notice = lastFailure = describeFailure(error);
    return undefined;
  } finally {
    announce("refresh");
  }
}

/**
 * Pauses, steps or rewinds the game.
 * @param {Params} params
 */
export async function changeTime(params) {
  game.status = (await change("time", params)) ?? game.status;
  announce("draw");
}

/**
 * @param {Get} get
 * @param {boolean} bytes whether to measure each type's memory
 */
export async function readTypes(get, bytes) {
  /** @type {Type[]} */
  const types = [];
  for (let page; !page || (page.types.length && types.length < page.total); types.push(...page.types)) {
    page = await get("types", { offset: types.length, bytes });
  }
  return types;
}

/** @param {Type | undefined} type */
export function isLink(type) {
  return type?.kind === "link" || type?.kind === "links";
}

/**
 * A value that outlasts the page.
 * @template T
 * @param {Storage} storage
 * @param {string} key
 * @param {T} fallback
 */
export function stored(storage, key, fallback) {
  return {
    /** @returns {T} */
    read: () => JSON.parse(storage.getItem(`kin.${key}`) ?? "null") ?? fallback,
    /** @param {T} value */
    write: (value) => storage.setItem(`kin.${key}`, JSON.stringify(value)),
  };
}
