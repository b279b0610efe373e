// The timeline: keeping it current, showing where the reader is, and jumping to what is clicked.
import { oneAtATime, textAt } from "./commands.js";
import { goBack } from "./moment.js";
import { go } from "./selection.js";
import { dated, localise } from "./times.js";
import { address, list, order } from "./transcript.js";
import { highestInView, lowestInView } from "./viewport.js";

// It reads the whole session, so after a change it rests for this many times as long as it took, and a second at least.
const REST = 20;

const timeline = document.getElementById("timeline");
const scroller = document.getElementById("transcript");
let drawnFor;

const state = () => {
  const [hits, agents] = ["#hits .count", "#agents [data-trouble]"].map((part) => document.querySelector(part));
  return [list.dataset.epoch, list.dataset.event, hits?.textContent, agents?.dataset.trouble].join();
};

const refresh = oneAtATime(async () => {
  drawnFor = state();
  const began = performance.now();
  try {
    timeline.innerHTML = await textAt(`${address}/timeline`);
    localise();
    showWindow();
  } catch {
    drawnFor = null;
  }
  await new Promise((resolve) => setTimeout(resolve, Math.max(1000, REST * (performance.now() - began))));
});

function showWindow() {
  const picture = timeline.querySelector("svg");
  const [first, last] = [highestInView(), lowestInView()];
  if (!picture || !first || !last) return;
  const orders = picture.dataset.orders.split(",").map(Number);
  const [left, right] = [first, last].map((block) => Math.max(0, orders.findLastIndex((one) => one <= order(block))));
  picture.querySelector(".window").setAttribute("x", left);
  picture.querySelector(".window").setAttribute("width", Math.max(0, right - left) + 1);
}

// A mark is only a few pixels wide, so the nearest one in the lane counts, and in an empty lane the nearest of all.
function nearest({ target, clientX }) {
  const own = target.closest("g")?.querySelectorAll("[data-to]") ?? [];
  const marks = [...(own.length ? own : (target.closest("svg")?.querySelectorAll("[data-to]") ?? []))];
  const away = (mark) => {
    const { left, right } = mark.getBoundingClientRect();
    return Math.max(left - clientX, clientX - right);
  };
  return marks.reduce((best, mark) => (away(mark) < away(best) ? mark : best), marks[0]);
}

function point(event) {
  const mark = event.type === "pointermove" && nearest(event);
  const caption = timeline.querySelector(".pointed");
  if (!caption) return;
  timeline.querySelector(".near")?.classList.remove("near");
  caption.dataset.resting ??= caption.textContent;
  if (!mark) return (caption.textContent = caption.dataset.resting);
  mark.classList.add("near");
  caption.textContent = [mark.dataset.what, mark.dataset.time && dated(new Date(mark.dataset.time))].filter(Boolean).join(" · ");
}

timeline.addEventListener("pointermove", point);
timeline.addEventListener("pointerleave", point);
timeline.addEventListener("click", (event) => {
  const block = nearest(event)?.dataset.to;
  if (block) (list.dataset.at ? goBack : go)(block);
});
scroller.addEventListener("scroll", showWindow, { passive: true });
document.addEventListener("htmx:after:swap", () => state() !== drawnFor && refresh());
refresh();
