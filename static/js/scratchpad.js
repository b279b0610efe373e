// The scratchpad page: the two sliders, keeping up with the files, and copying the exact text.

import { attempt, command, copy, oneAtATime, textAt } from "./commands.js";
import { swap } from "./requests.js";

const form = document.getElementById("controls");
const { at, start, step, budget } = form.elements;
const slider = document.getElementById("budget-slider");
const shown = document.getElementById("shown");
let revision;
let now = !shown.querySelector(".point.notice");

const refresh = oneAtATime(async () => {
  const point = at.value ? { at: at.value } : now ? {} : { step: step.value };
  const address = `${form.action}?${new URLSearchParams({ budget: budget.value, start: start.value, ...point })}`;
  history.replaceState(null, "", address);
  await attempt("The scratchpad was not updated", () => swap("GET", address, shown, { swap: "innerMorph" }));
  fitSliders();
});

function fitSliders() {
  const { blocks, size } = shown.querySelector(".point")?.dataset ?? {};
  if (!blocks) return;
  step.max = blocks;
  if (now) step.value = blocks;
  slider.max = Math.max(slider.max, size);
  slider.value = budget.value;
  document.getElementById("budgeting").hidden &&= !shown.querySelector("li.entry");
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target === slider) budget.value = slider.value;
  if (target === step) [at.value, start.value, now] = ["", "", step.value === step.max];
  if (budget.validity.valid) refresh();
});
document.getElementById("own-budget").addEventListener("click", ({ target }) => {
  budget.value = target.value;
  refresh();
});

document.getElementById("stream").addEventListener("htmx:after:swap", () => {
  const latest = document.getElementById("revision").textContent;
  if (latest !== revision) refresh();
  revision = latest;
});

// The page shows control characters as symbols, so the exact text comes from the server.
command("copy", [], () => copy("the exact text, unmasked", textAt(document.getElementById("copy").dataset.src)));
