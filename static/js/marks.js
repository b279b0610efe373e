// Hits and sub-agents change when no block does. Their marks in the transcript are drawn from the side panes,
// which are always current. Hits that are too old for their pane are fetched.

import { oneAtATime, textAt } from "./commands.js";
import { decisions, fetchDecisions } from "./decisions.js";
import { address, list, order } from "./transcript.js";
import { urlOf } from "./urls.js";
import { preservingScroll } from "./viewport.js";

const drawn = new WeakMap();
let earlier = { flags: [] };

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function drawFlags(slot, marks) {
  const [decided, hits] = [true, false].map((wanted) => marks.filter((mark) => "decision" in mark.dataset === wanted));
  const labels = decided.map(({ dataset }) => element("span", { className: "decision", textContent: dataset.decision }));
  const flags = hits.slice(0, 2).map(({ dataset: { rule, severity } }) => {
    const flag = element("span", { className: "flag", textContent: rule });
    flag.dataset.severity = severity;
    return flag;
  });
  slot.replaceChildren(...flags, ...labels);
}

// A sub-agent's row opens in place. Its fold is kept, so that it stays open while the row changes.
function drawChildren(slot, children) {
  const folds = new Map([...slot.children].map((fold) => [fold.dataset.child, fold]));
  for (const { dataset, firstElementChild: link } of children) {
    const fold = folds.get(dataset.child) ?? slot.appendChild(childFold(dataset.child));
    folds.delete(dataset.child);
    fold.querySelector("summary").replaceChildren(...link.cloneNode(true).children);
    fold.querySelector(".nested").dataset.revision = dataset.revision;
  }
  folds.forEach((fold) => fold.remove());
  list.dispatchEvent(new CustomEvent("merged"));
}

function childFold(id) {
  const [row, fold, nested] = [element("div"), element("details"), element("div", { className: "nested" })];
  row.dataset.child = id;
  nested.dataset.src = `/sessions/${id}/nested`;
  fold.append(element("summary", { className: "child" }), nested);
  row.append(fold, element("a", { href: urlOf(`/sessions/${id}`), textContent: "Open" }));
  return row;
}

function changesTo(slots, items, describe, draw) {
  const byBlock = Map.groupBy(items, (item) => item.dataset.for);
  return [...list.querySelectorAll(slots)].flatMap((slot) => {
    const own = byBlock.get(slot.closest("[data-block]").id) ?? [];
    const wanted = own.map(describe).join();
    if ((drawn.get(slot) ?? "") === wanted) return [];
    drawn.set(slot, wanted);
    return [() => draw(slot, own)];
  });
}

const fetchEarlier = oneAtATime(async () => {
  const { until, version } = document.getElementById("earlier-hits")?.dataset ?? {};
  if (!version || !list.firstElementChild) return;
  const [first, last] = [list.firstElementChild, list.lastElementChild].map(order);
  const state = [list.dataset.epoch, until, version].join();
  if (state === earlier.state && first >= earlier.first && (first === earlier.first || last <= (earlier.last ?? last))) return;
  try {
    earlier = { state, first, ...JSON.parse(await textAt(`${address}/flags?first=${first}&until=${until}`)) };
    draw();
  } catch {
    // The next swap asks again.
  }
});

function hits() {
  const fetched = document.getElementById("earlier-hits") ? earlier.flags : [];
  const blocks = new Set(fetched.map((flag) => flag.for));
  const listed = [...document.querySelectorAll("#hits [data-for]")].filter((hit) => !blocks.has(hit.dataset.for));
  return [...fetched.map((dataset) => ({ dataset })), ...listed];
}

// Whether a call with no result is running depends on its session. A block that is newer than the pane knows best.
function drawPending() {
  const { openFrom, openState, event } = document.querySelector("#tools [data-open-from]")?.dataset ?? {};
  for (const label of list.querySelectorAll(":scope > * > .content > .call > summary > .pending")) {
    const block = label.closest("[data-block]");
    const state = order(block) >= openFrom ? openState : "no result";
    if (Number(block.dataset.revision) > event || label.dataset.state === state) continue;
    label.textContent = label.dataset.state = state;
  }
}

function draw() {
  drawPending();
  const changes = [
    ...changesTo(".flags", [...hits(), ...decisions()], ({ dataset }) => dataset.decision ?? dataset.rule + dataset.severity, drawFlags),
    ...changesTo(".children", document.querySelectorAll("#agents [data-for]"), (child) => child.outerHTML, drawChildren),
  ];
  if (changes.length) preservingScroll(() => changes.forEach((change) => change()));
}

const updateDecisions = fetchDecisions(draw);

function update() {
  draw();
  updateDecisions();
  fetchEarlier();
}

update();
document.addEventListener("htmx:after:swap", update);
