// Requests to the viewer. One that fails throws an Error whose message says why, in a sentence for the reader.

import { urlOf } from "./urls.js";

const TIMEOUT_MS = 60_000;

export const NEW_TOKEN = "The viewer has a new token: open the address that it printed.";

const isType = (response, type) => response.headers.get("Content-Type")?.startsWith(type);

async function reasonOf(response) {
  if (response.status === 401 && isType(response, "text/plain")) return NEW_TOKEN;
  if (isType(response, "application/json")) return (await response.json()).error;
  const page = new DOMParser().parseFromString(isType(response, "text/html") ? await response.text() : "", "text/html");
  return page.querySelector("[data-reason]")?.textContent ?? `The viewer answered with status ${response.status}.`;
}

// The error has the response's `status`, if there was a response.
export async function request(address, options = {}, isWanted = (response) => response.ok) {
  const response = await fetch(urlOf(address), { signal: AbortSignal.timeout(TIMEOUT_MS), ...options }).catch((error) => {
    // htmx aborts a request that a newer one replaces, and expects its own error back.
    throw error.name === "AbortError" ? error : new Error("The viewer cannot be reached.");
  });
  if (isWanted(response)) return response;
  throw Object.assign(new Error(await reasonOf(response)), { status: response.status });
}

// htmx makes its requests through `request`. An error that the server wrote as HTML is shown in place of the content.
document.addEventListener("htmx:before:request", ({ target, detail: { ctx } }) => {
  const isWanted = (response) => response.ok || (ctx.swap !== "none" && isType(response, "text/html"));
  // A stream reconnects to this address by itself.
  ctx.request.action = urlOf(ctx.request.action);
  if (target.id !== "stream") ctx.fetch = (address, options) => request(address, options, isWanted);
});
document.addEventListener("htmx:error", ({ detail: { ctx, error } }) => ctx?.onError?.(error));

// Like htmx.ajax, which reports a failure only by an event.
export function swap(method, address, target, options = {}) {
  return new Promise((resolve, reject) => htmx.ajax(method, address, { source: target, target, onError: reject, ...options }).then(resolve, reject));
}
