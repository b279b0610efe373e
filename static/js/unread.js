// A line where the reader stopped, when they come back to the tab or to the session.

import { command, tell } from "./commands.js";
import { go } from "./selection.js";
import { isRow, list, order } from "./transcript.js";
import { lowestInView, preservingScroll } from "./viewport.js";

const REMEMBERED_SESSIONS = 200;

const scroller = document.getElementById("transcript");
const button = document.getElementById("to-unread");
const session = list.dataset.session;
const places = () => new Map(JSON.parse(localStorage.getItem("read") ?? "[]"));
// The last block that the reader saw, as { id, order }.
let stopped = places().get(session);
let seen = stopped;
// Only what came while the reader was away gets a line, not what arrives while they watch.
let settled = false;

function leave() {
  const last = lowestInView();
  if (!last || list.dataset.show) return;
  if (!seen || order(last) > seen.order || order(list.lastElementChild) < seen.order) seen = { id: last.id, order: order(last) };
  const all = places();
  all.delete(session);
  localStorage.setItem("read", JSON.stringify([...all.set(session, seen)].slice(-REMEMBERED_SESSIONS)));
}

const firstUnread = () => stopped && [...list.children].find((block) => isRow(block) && order(block) > stopped.order);

function draw() {
  const first = firstUnread();
  // If the line belongs on a page that is not loaded, only the button shows.
  const line = first?.previousElementSibling ? first : null;
  const old = list.querySelector(":scope > .unread");
  if (old !== line) {
    preservingScroll(() => {
      old?.classList.remove("unread");
      line?.classList.add("unread");
    });
  }
  button.hidden ||= !first;
}

function arrive() {
  if (settled || document.hidden) return;
  settled = true;
  if (!firstUnread()) stopped = null;
  draw();
  button.hidden = !stopped || firstUnread().getBoundingClientRect().top > scroller.getBoundingClientRect().top;
}

document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return;
  leave();
  [stopped, settled] = [seen, false];
});
addEventListener("pagehide", leave);
document.getElementById("stream").addEventListener("synced", arrive);
list.addEventListener("merged", () => settled && draw());

command("unread", ["u"], () => {
  button.hidden = true;
  if (stopped) go(stopped.id, { open: false });
  else tell("Nothing came while you were away");
});
