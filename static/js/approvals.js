// Answering the requests that hooks hold.

import { attempt, command, tell } from "./commands.js";
import { checkPairing, secretHeader } from "./pairing.js";
import { request } from "./requests.js";

// A button takes no click for this long after it has appeared or moved, since the click was meant for something else.
const STEADY_MS = 700;
const MOVED_PX = 4;

const pane = document.getElementById("approvals");
const seen = new WeakMap();
let timer, known;

// Its place in the content, which scrolling does not change.
function place(button) {
  if (!button.checkVisibility()) return null;
  let { top } = button.getBoundingClientRect();
  for (let parent = button.parentElement; parent; parent = parent.parentElement) top += parent.scrollTop;
  return top;
}

function watch() {
  const buttons = [...pane.querySelectorAll("[data-decision]")];
  const places = buttons.map(place);
  const now = performance.now();
  buttons.forEach((button, index) => {
    const [top, before] = [places[index], seen.get(button)];
    const hasMoved = top === null || (before?.top ?? null) === null || Math.abs(top - before.top) > MOVED_PX;
    if (hasMoved) seen.set(button, { top, since: now });
    button.ariaDisabled = now - seen.get(button).since < STEADY_MS;
  });
  clearTimeout(timer);
  if (buttons.length) timer = setTimeout(watch, 100);
  // The viewer may have been restarted with another state folder since the last request.
  const ids = buttons.map((button) => button.closest("[data-approval]").id).join();
  if (ids && !known) checkPairing();
  known = ids;
}

function answersIn(form) {
  const answers = [...form.querySelectorAll("[data-question]:enabled")].map((field) => {
    const chosen = [...field.querySelectorAll(":checked")];
    const own = field.querySelector("[type=text]").value.trim();
    const labels = own && chosen[0]?.type === "radio" ? [] : chosen.map((input) => JSON.parse(input.value));
    return [JSON.parse(field.dataset.question), [...labels, own].filter(Boolean).join(", ")];
  });
  return Object.fromEntries(answers);
}

async function send(card, decision) {
  const form = card.querySelector("form");
  const address = `/api/approvals/${card.dataset.approval}${decision === "retry" ? "/retry" : ""}`;
  const body = form && JSON.stringify({ decision, message: form.elements.message.value, answers: decision === "allow" ? answersIn(form) : {} });
  await attempt("Not answered", async () => {
    await request(address, { method: "POST", headers: secretHeader(), body }).catch((error) => {
      if ([401, 403].includes(error.status)) checkPairing();
      throw error;
    });
    card.focus({ preventScroll: true });
  });
}

pane.addEventListener("click", (event) => {
  const button = event.target.closest("[data-decision]");
  if (!button) return;
  event.preventDefault();
  watch();
  // A key press goes to the focused request, wherever that has moved.
  if (event.detail && button.ariaDisabled === "true") return tell("That request has just appeared or moved. Check it, and click again.");
  send(button.closest("[data-approval]"), button.dataset.decision);
});

// Enter in the message refuses, as the form's one submit button does. In an answer it must not.
pane.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.closest("[data-question]")) return;
  event.preventDefault();
  if (!event.isComposing) send(event.target.closest("[data-approval]"), "allow");
});

command("request", ["a"], () => {
  const cards = [...pane.querySelectorAll("[data-state=open], [data-state=terminal]")];
  const next = cards[(cards.findIndex((card) => card.contains(document.activeElement)) + 1) % cards.length];
  if (next) next.focus();
  else tell("No request is waiting");
});

document.addEventListener("htmx:after:swap", watch);
watch();
