// The sessions that need the user, and the unread turns: counted in the tab's title and icon and, if asked for, shown
// as desktop notifications.

import { tell } from "./commands.js";
import { ownName, urlOf } from "./urls.js";

const MOST_AT_ONCE = 5;
const NOTIFIED = ownName("notified");
const TURN_IS_NEWS_MS = 10 * 60 * 1000;

const button = document.getElementById("notify");
const icon = document.querySelector("link[rel=icon]");
const pageTitle = document.title;
const kinds = document.getElementById("notify-kinds");
let latest = { count: 0, causes: [], finished: [] };

const wanted = () => localStorage.getItem(NOTIFIED) !== null && globalThis.Notification?.permission === "granted";
const mutedKinds = () => JSON.parse(localStorage.getItem("muted") ?? "[]");
const itemsOf = ({ causes, finished }) => [
  ...causes,
  ...finished.map((turn) => ({ ...turn, kind: "finished", text: `Your turn${turn.text && ": "}${turn.text}` })),
];

function draw() {
  const session = document.querySelector("#head h1")?.title;
  const { count } = latest;
  const turns = latest.finished.filter((turn) => !turn.needs_you).length;
  const title = `${count ? `(${count}) ` : ""}${turns ? `[${turns}] ` : ""}${session ? `${session} · Session Viewer` : pageTitle}`;
  const address = urlOf(`/icon.svg${count ? `?count=${count}` : turns ? `?finished=${turns}` : ""}`);
  if (document.title !== title) document.title = title;
  if (icon.href !== address) icon.href = address;
  button.ariaPressed = wanted();
  kinds.hidden = !wanted();
  for (const box of kinds.elements) box.checked = !mutedKinds().includes(box.value);
}

function show({ id, title, text, url }) {
  new Notification(title, { body: text, tag: id, icon: urlOf("/icon.svg") }).onclick = () => {
    focus();
    location.assign(urlOf(url));
  };
}

// An old turn can be new to the list, as when the viewer starts or later ones have been read.
const isOldTurn = ({ kind, time }) => kind === "finished" && Date.now() - new Date(time) > TURN_IS_NEWS_MS;

// Only the tab that holds the lock notifies. A cause is forgotten when it ends, so that it can come again.
// One of a muted kind counts as told, so that switching the kind on does not bring a burst of old ones.
function notify(attention) {
  const [items, told] = [itemsOf(attention), new Set(JSON.parse(localStorage.getItem(NOTIFIED)))];
  const fresh = items.filter((item) => !told.has(item.id) && !mutedKinds().includes(item.kind) && !isOldTurn(item));
  localStorage.setItem(NOTIFIED, JSON.stringify([...new Set([...(attention.complete ? [] : told), ...items.map((item) => item.id)])]));
  fresh.slice(0, MOST_AT_ONCE).forEach(show);
  const rest = fresh.length - MOST_AT_ONCE;
  if (rest > 0) show({ id: "more", title: "Session Viewer", text: `And ${rest} more`, url: "/" });
}

let isNotifier = false;
let releaseLock;
function requestLock() {
  const lockRequest = new AbortController();
  const { promise: released, resolve } = Promise.withResolvers();
  releaseLock = () => {
    isNotifier = false;
    lockRequest.abort();
    resolve();
  };
  const becomeNotifier = () => {
    isNotifier = true;
    return released;
  };
  // The request is rejected when the tab leaves before its turn.
  navigator.locks?.request(ownName("notifier"), { signal: lockRequest.signal }, becomeNotifier).catch(() => {});
}
addEventListener("pageshow", requestLock);
addEventListener("pagehide", () => releaseLock?.());

new Worker(new URL("poller.js", import.meta.url), { type: "module" }).onmessage = ({ data }) => {
  latest = data;
  draw();
  if (isNotifier && wanted()) notify(data);
};

button.addEventListener("click", async () => {
  if (wanted()) {
    localStorage.removeItem(NOTIFIED);
  } else if ((await globalThis.Notification?.requestPermission()) === "granted") {
    localStorage.setItem(NOTIFIED, JSON.stringify(itemsOf(latest).map((item) => item.id)));
  } else {
    tell("The browser does not allow notifications from this page");
  }
  draw();
});
kinds.addEventListener("change", () => {
  localStorage.setItem("muted", JSON.stringify([...kinds.elements].filter((box) => !box.checked).map((box) => box.value)));
});
document.addEventListener("htmx:after:swap", draw);
draw();
