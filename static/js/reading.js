// Marks the session's finished turn as read once the reader has been at its end. A page that is merely left open
// marks nothing, so that a turn which finishes while the reader is away still calls for them.

import { list, order } from "./transcript.js";
import { markRead } from "./turns.js";
import { following } from "./viewport.js";
// It moves to a linked block, which must happen before the first look.
import "./selection.js";

// The order of the last block that was there when the reader last did something at the end.
let seen = 0;
let requested;
let isCatchingUp = document.hidden;
let wasFollowing = following;

function markIfSeen() {
  const { read, order: last } = document.querySelector("#turn [data-read]")?.dataset ?? {};
  if (read && read !== requested && Number(last) <= seen) markRead((requested = read));
}

function look() {
  if (document.hidden || !following || !list.lastElementChild) return;
  seen = order(list.lastElementChild);
  markIfSeen();
}

for (const type of ["focus", "keydown", "pointerdown", "pointermove", "wheel"]) addEventListener(type, look, { passive: true });
document.getElementById("transcript").addEventListener("scroll", () => {
  if (following && !wasFollowing) look();
  wasFollowing = following;
});
// A hidden tab has no stream, so what it missed arrives a moment after it is shown.
document.addEventListener("visibilitychange", () => (isCatchingUp = true));
document.getElementById("stream").addEventListener("synced", () => {
  if (isCatchingUp) look();
  isCatchingUp = false;
});
document.addEventListener("htmx:after:swap", markIfSeen);
look();
