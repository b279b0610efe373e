// Hits and sub-agents change when no block does. Their rows in the transcript are drawn from the side panes,
// which are always current.

import { steadily } from "./viewport.js";

const list = document.getElementById("blocks");
const drawn = new WeakMap();

function byBlock(selector) {
  const items = document.querySelectorAll(selector);
  return Map.groupBy(items, (item) => item.dataset.for);
}

function flag(hit) {
  const badge = Object.assign(document.createElement("span"), { className: "flag", textContent: hit.dataset.rule });
  badge.dataset.severity = hit.dataset.severity;
  return badge;
}

function changesTo(slots, items, draw) {
  return [...list.querySelectorAll(slots)].flatMap((slot) => {
    const own = items.get(slot.closest("[data-block]").id) ?? [];
    const wanted = own.map((item) => item.dataset.rule ?? item.innerHTML).join();
    if ((drawn.get(slot) ?? "") === wanted) return [];
    drawn.set(slot, wanted);
    return [() => draw(slot, own)];
  });
}

function draw() {
  const changes = [
    ...changesTo(".flags", byBlock("#hits [data-for]"), (slot, hits) => slot.replaceChildren(...hits.slice(0, 2).map(flag))),
    ...changesTo(".children", byBlock("#agents [data-for]"), (slot, children) =>
      slot.replaceChildren(...children.map((child) => child.firstElementChild.cloneNode(true))),
    ),
  ];
  if (changes.length) steadily(() => changes.forEach((change) => change()));
  const title = document.querySelector("#head h1").textContent;
  document.title = `${title} · Session Viewer`;
}

draw();
document.addEventListener("htmx:after:swap", draw);
