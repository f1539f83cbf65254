// Calls the gateway's API.

import { token } from "./token.js";

const READ_TIMEOUT_MS = 15_000;

let isViewer = false;

/** Whether the gateway has said that the token can only look. */
export function hasViewersToken() {
  return isViewer;
}

/** The gateway's answer to a request that it did not carry out. */
export class Refusal extends Error {
  /** @param {Api.Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/**
 * Any failure of a request, ready to be shown.
 * @param {unknown} error
 * @returns {Api.Problem}
 */
export function problemOf(error) {
  if (error instanceof Refusal) return error.problem;
  const help = "check that it is running, then try again";
  return { kind: "unavailable", message: "the gateway did not answer", help };
}

/**
 * A template tag for paths that hold names.
 * @param {TemplateStringsArray} parts
 * @param {...string} names
 */
export function path(parts, ...names) {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/**
 * @param {string} route
 * @param {RequestInit} options
 * @throws {Refusal | TypeError | DOMException}
 */
export async function request(route, options) {
  const headers = { Authorization: `Bearer ${token()}`, ...options.headers };
  // A relative address also works behind a proxy that adds a prefix.
  const response = await fetch(`api/v1/${route}`, { ...options, headers });
  if (response.ok) {
    isViewer = response.headers.get("isotherm-role") === "viewer";
    return response;
  }
  const foreign = { kind: "unavailable", message: `the answer was HTTP ${response.status}` };
  throw new Refusal(await response.json().catch(() => foreign));
}

/**
 * @template T
 * @param {string} route
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function get(route, signal) {
  const either = AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_MS)]);
  return (await request(route, { signal: either })).json();
}

/**
 * @template [T=Api.Done]
 * @param {"POST" | "PUT" | "DELETE"} method
 * @param {string} route
 * @param {Blob | object} [content] A file goes as it is, and anything else as JSON.
 * @returns {Promise<T>}
 */
export async function send(method, route, content) {
  const isFile = content instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const body = isFile ? content : JSON.stringify(content);
  return (await request(route, { method, headers, body })).json();
}
