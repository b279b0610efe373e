// Marking finished turns as read, by a button or a key. The page's stream then brings the change.

import { attempt, command, tell } from "./commands.js";
import { request } from "./requests.js";

export const markRead = (address) => attempt("Not marked as read", () => request(address, { method: "PUT", keepalive: true }));

// The row is about to move to another group, so the focus goes to its neighbour and the reader keeps their place.
function press(button) {
  const row = button.closest("#finished .queued");
  (row?.nextElementSibling ?? row?.previousElementSibling)?.querySelector("a.title").focus({ preventScroll: true });
  markRead(button.dataset.read);
}

// By the second click of a double click, the next row has moved under the pointer.
document.addEventListener("click", ({ target, detail }) => target.matches("[data-read]") && detail < 2 && press(target));

command("read", ["m"], () => {
  const scope = document.getElementById("turn") ?? document.activeElement.closest(".queued");
  const button = scope?.querySelector("[data-read]");
  if (button) press(button);
  else tell(scope || !document.getElementById("home") ? "There is no unread turn here" : "Select a session first, with J or K");
});

command("read-all", ["M"], () => {
  const button = document.getElementById("read-all");
  // Turns that finish after this page was drawn stay unread.
  if (button) markRead(`/api/read?${new URLSearchParams({ until: button.dataset.until, machine: button.dataset.machine })}`);
  else tell(document.getElementById("home") ? "Nothing is under Your turn" : "All turns are marked on the home page");
});
