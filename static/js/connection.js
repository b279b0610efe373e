// The indicator: live, offline since when, or caught up with how much.

import { NEW_TOKEN } from "./requests.js";
import { timeOfDay } from "./times.js";

// The server sends something every five seconds. Silence is a connection that died without a word.
const SILENCE_MS = 12000;
const NEWS_MS = 20000;

const stream = document.getElementById("stream");
const indicator = document.getElementById("connection");
const { word } = indicator.dataset;
let connection, silence, newsTimer;
let heardAt = new Date();
let away = false;
let offlineSince;

function show(state, text) {
  indicator.dataset.connection = state;
  indicator.removeAttribute("data-connecting");
  indicator.toggleAttribute("data-news", text !== word);
  if (indicator.textContent !== text) indicator.textContent = text;
}

function heard() {
  heardAt = new Date();
  clearTimeout(silence);
  silence = setTimeout(() => {
    if (document.hidden) return;
    offline(undefined, heardAt);
    connection?.reader?.cancel();
  }, SILENCE_MS);
}

function offline(status, since = new Date()) {
  away = true;
  clearTimeout(newsTimer);
  if (!indicator.textContent.startsWith("Offline")) offlineSince = since;
  show("offline", `Offline since ${timeOfDay(offlineSince)}${status === 401 ? `. ${NEW_TOKEN}` : ""}`);
}

function news({ reason, missed }) {
  const events = `${missed?.toLocaleString()} event${missed === 1 ? "" : "s"}`;
  if (reason === "truncated" || reason === "replaced") return `Caught up: the log was ${reason}`;
  if (reason === "unknown_id") return "Caught up: the log was read again";
  return reason === "too_far_behind" ? `Caught up: ${events}, showing the newest` : `Caught up: ${events}`;
}

stream.addEventListener("htmx:sse:after:connection", (event) => {
  connection = event.detail.connection;
  heard();
  if (indicator.dataset.connection !== "live") show("live", word);
});
stream.addEventListener("htmx:sse:before:message", heard);
stream.addEventListener("htmx:sse:error", ({ detail }) => offline(detail.status));
stream.addEventListener("htmx:error", () => offline());
stream.addEventListener("htmx:response:error", ({ detail }) => offline(detail.ctx.response.status));

stream.addEventListener("synced", (event) => {
  const summary = JSON.parse(event.detail.data);
  // A window that polls connects all the time, which is no news.
  if (summary.reason || away === true || (away && summary.missed)) {
    show("live", `${word} · ${news(summary)}`);
    clearTimeout(newsTimer);
    newsTimer = setTimeout(() => show("live", word), NEWS_MS);
  }
  away = false;
});

// hx-sse lets go of its connection when a tab becomes hidden, but not in a tab that was opened hidden.
stream.addEventListener("htmx:before:request", (event) => {
  if (document.hidden) event.preventDefault();
});
document.addEventListener("visibilitychange", () => {
  if (document.hidden) away ||= "hidden";
  else heard();
});
