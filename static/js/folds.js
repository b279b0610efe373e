// Large folds load when they are opened, and again when what they show changes while they are open.

import { swap } from "./requests.js";

const list = document.getElementById("blocks");
const filling = new Set();

// In a past moment, folds show what they showed then, a sub-agent's too.
list.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
  const { at, session } = list.dataset;
  if (at) ctx.request.action += `${ctx.request.action.includes("?") ? "&" : "?"}at=${session}/${at}`;
});

async function fill(slot) {
  const { revision } = slot.dataset;
  slot.dataset.state = "loading";
  try {
    await swap("GET", slot.dataset.src, slot, { swap: "innerMorph" });
    slot.dataset.state = "loaded";
  } catch (error) {
    Object.assign(slot.dataset, { state: "failed", reason: error.message });
  }
  slot.loadedRevision = revision;
  fillOpenFolds();
}

function fillOpenFolds() {
  for (const slot of list.querySelectorAll("details[open] > [data-src]")) {
    const { state, revision } = slot.dataset;
    if (!state || (state === "loaded" && revision !== slot.loadedRevision)) {
      const done = fill(slot).finally(() => filling.delete(done));
      filling.add(done);
    }
  }
}

export async function filled() {
  fillOpenFolds();
  await Promise.all(filling);
}

function retry() {
  for (const slot of list.querySelectorAll("[data-src][data-state=failed]")) delete slot.dataset.state;
  fillOpenFolds();
}

list.addEventListener("toggle", retry, true);
list.addEventListener("merged", fillOpenFolds);
document.getElementById("stream").addEventListener("htmx:sse:after:connection", retry);
fillOpenFolds();
