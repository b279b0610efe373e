// How many sessions need the user: in the tab's title and icon and, if asked for, as desktop notifications.

import { tell } from "./commands.js";

const MOST_AT_ONCE = 5;

const button = document.getElementById("notify");
const icon = document.querySelector("link[rel=icon]");
const pageTitle = document.title;
let latest = { count: 0, causes: [] };

const wanted = () => localStorage.getItem("notified") !== null && globalThis.Notification?.permission === "granted";

function draw() {
  const session = document.querySelector("#head h1")?.title;
  const title = `${latest.count ? `(${latest.count}) ` : ""}${session ? `${session} · Session Viewer` : pageTitle}`;
  const address = latest.count ? `/icon.svg?count=${latest.count}` : "/icon.svg";
  if (document.title !== title) document.title = title;
  if (icon.getAttribute("href") !== address) icon.href = address;
  button.ariaPressed = wanted();
}

function show({ id, title, text, url }) {
  new Notification(title, { body: text, tag: id, icon: "/icon.svg" }).onclick = () => {
    focus();
    location.assign(url);
  };
}

// Only the tab that holds the lock notifies. A cause is forgotten when it ends, so that it can come again.
function notify({ causes, complete }) {
  const told = new Set(JSON.parse(localStorage.getItem("notified")));
  const fresh = causes.filter((cause) => !told.has(cause.id));
  localStorage.setItem("notified", JSON.stringify([...new Set([...(complete ? [] : told), ...causes.map((cause) => cause.id)])]));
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
  navigator.locks?.request("notifier", { signal: lockRequest.signal }, becomeNotifier).catch(() => {});
}
addEventListener("pageshow", requestLock);
addEventListener("pagehide", () => releaseLock?.());

new Worker(new URL("poller.js", import.meta.url)).onmessage = ({ data }) => {
  latest = data;
  draw();
  if (isNotifier && wanted()) notify(data);
};

button.addEventListener("click", async () => {
  if (wanted()) {
    localStorage.removeItem("notified");
  } else if ((await globalThis.Notification?.requestPermission()) === "granted") {
    localStorage.setItem("notified", JSON.stringify(latest.causes.map((cause) => cause.id)));
  } else {
    tell("The browser does not allow notifications from this page");
  }
  draw();
});
document.addEventListener("htmx:after:swap", draw);
draw();
