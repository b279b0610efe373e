// Large folds load when they are opened, and again when their block changes while they are open.

const list = document.getElementById("blocks");

async function fill(slot) {
  slot.dataset.state = "loading";
  await htmx.ajax("GET", slot.dataset.src, { source: slot, target: slot });
  slot.dataset.state = slot.firstElementChild ? "loaded" : "failed";
}

function fillOpenFolds() {
  for (const slot of list.querySelectorAll("details[open] > [data-src]:not([data-state])")) fill(slot);
}

function retry() {
  for (const slot of list.querySelectorAll("[data-src][data-state=failed]")) delete slot.dataset.state;
  fillOpenFolds();
}

list.addEventListener("toggle", retry, true);
list.addEventListener("merged", fillOpenFolds);
document.getElementById("stream").addEventListener("htmx:sse:after:connection", retry);
fillOpenFolds();
