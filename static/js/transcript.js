// The transcript is a window of consecutive blocks. Pages and live events are merged into it by order and
// revision, so a repeat or a late arrival does no harm.

import { attempt, oneAtATime } from "./commands.js";
import { swap } from "./requests.js";
import { urlOf } from "./urls.js";
import { following, highestInView, preservingScroll, toEnd, toPlace } from "./viewport.js";

// A tab that follows for days drops its oldest blocks. They load again when the reader scrolls back.
const MOST_BLOCKS = 600;
// How many the server sends for one request.
const PAGE_BLOCKS = 100;

export const list = document.getElementById("blocks");
const stream = document.getElementById("stream");
const edges = { earlier: document.getElementById("earlier"), later: document.getElementById("later") };
export const address = urlOf(`/sessions/${list.dataset.session}`);
export const order = (block) => Number(block.dataset.order);
export const isRow = (block) => !block.classList.contains("plumbing");
let morph;
let loading = null;
let currentMasks;
const hasOldMasks = (block) => block.dataset.masks !== currentMasks;

function place(block) {
  let before = list.lastElementChild;
  while (before && order(before) > order(block)) before = before.previousElementSibling;
  if (before) before.after(block);
  else list.prepend(block);
}

function isOutside(block) {
  const { firstElementChild: first, lastElementChild: last } = list;
  if (!first) return false;
  return (!edges.earlier.hidden && order(block) < order(first)) || (!edges.later.hidden && order(block) > order(last));
}

function merge(run) {
  const { mode, epoch, event, masks } = run.dataset;
  if (mode === "reset") {
    list.replaceChildren();
    Object.assign(list.dataset, { epoch, event });
  } else if (epoch !== list.dataset.epoch) {
    return { placed: [], fresh: 0 };
  }
  const blocks = [...run.children];
  const fresh = mode === "live" ? blocks.filter((block) => isRow(block) && Number(block.dataset.added) > list.dataset.event).length : 0;
  const placed = [];
  for (const block of blocks) {
    const old = document.getElementById(block.id);
    const newer = old && block.dataset.revision - old.dataset.revision;
    if (newer > 0 || (newer === 0 && old.dataset.masks !== masks)) {
      const [fragment, hasMoved] = [new DocumentFragment(), order(old) !== order(block)];
      fragment.append(block);
      morph(old, fragment, false);
      if (hasMoved) place(list.removeChild(old));
      placed.push(old);
    } else if (!old && mode !== "refresh" && !(mode === "live" && isOutside(block))) {
      place(block);
      placed.push(block);
    }
  }
  const masksChanged = masks !== currentMasks;
  currentMasks = masks;
  if ((masksChanged || mode !== "refresh") && [...list.children].some(hasOldMasks)) refreshMasks();
  if (mode === "live") list.dataset.event = Math.max(list.dataset.event, event);
  for (const side of ["earlier", "later"]) {
    if (mode === side || mode === "reset") edges[side].hidden = !(side in run.dataset);
  }
  return { placed, fresh };
}

function trim() {
  while (following && list.childElementCount > MOST_BLOCKS) {
    list.firstElementChild.remove();
    edges.earlier.hidden = false;
  }
  // One that holds its place drops what is far below instead.
  while (list.childElementCount > 2 * MOST_BLOCKS && list.lastElementChild.getBoundingClientRect().top > 5 * innerHeight) {
    list.lastElementChild.remove();
    edges.later.hidden = false;
  }
}

// A log that was rewritten, as at a rewind in Copilot CLI, may still have the block that the reader was at.
async function returnTo(id, top) {
  if (!document.getElementById(id) && !edges.earlier.hidden) await loadAround(id);
  const block = document.getElementById(id);
  if (block) toPlace(block, top);
}

htmx.registerExtension("merge", {
  init: (api) => (morph = api.morph),
  handle_swap(style, target, fragment) {
    if (style !== "merge") return false;
    const run = fragment.firstElementChild;
    const isRewritten = run.dataset.mode === "reset" && run.dataset.epoch !== list.dataset.epoch;
    const held = isRewritten && !following ? highestInView() : null;
    const top = held?.getBoundingClientRect().top;
    let merged;
    preservingScroll(() => {
      merged = merge(run);
      trim();
      return merged.fresh;
    });
    list.dispatchEvent(new CustomEvent("merged"));
    if (run.dataset.mode === "reset") toEnd();
    if (held) returnTo(held.id, top);
    return merged.placed;
  },
});

// Returns whether the blocks came. If not, the page has said why.
function load(query) {
  const send = () => swap("GET", `${address}/blocks?show=${list.dataset.show}${query()}`, list, { swap: "none" });
  const request = () => attempt("The blocks were not loaded", () => send().then(() => true));
  const mine = (loading = (loading ?? Promise.resolve()).then(request).finally(() => {
    if (loading === mine) loading = null;
  }));
  return mine;
}

// A secret that was just recognised may be in blocks that the page already has. They are fetched again, newest first.
const refreshMasks = oneAtATime(async () => {
  await loading;
  const blocks = [...list.children].reverse();
  for (let start = 0; start < blocks.length; start += PAGE_BLOCKS) {
    const page = blocks.slice(start, start + PAGE_BLOCKS);
    if (page.some(hasOldMasks)) await load(() => `&refresh=${order(page[0])}`);
  }
});

export async function loadEdge(side) {
  if (loading) return loading;
  if (edges[side].hidden || !list.firstElementChild) return;
  const count = list.childElementCount;
  await load(() => (side === "earlier" ? `&before=${order(list.firstElementChild)}` : `&after=${order(list.lastElementChild)}`));
  // If the edge is still in view, this makes it load the next page too.
  if (list.childElementCount > count) watch(edges[side]);
}

function watch(edge) {
  nearing.unobserve(edge);
  nearing.observe(edge);
}

async function allLoaded() {
  while (loading) await loading;
}

// An event for a block of a page that is on its way would find nothing to update, so events wait for pages.
stream.addEventListener("htmx:sse:before:message", (event) => loading && event.detail.waitUntil(allLoaded()));
// An edge in view may have failed to load while the viewer was away.
stream.addEventListener("synced", () => Object.values(edges).forEach(watch));

export const loadAround = (id) => load(() => `&around=${id}`);

export function toLatest() {
  if (edges.later.hidden) toEnd();
  else load(() => "");
}

const nearing = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && loadEdge(entry.target.id)),
  { root: document.getElementById("transcript"), rootMargin: "600px" },
);
for (const [side, edge] of Object.entries(edges)) {
  nearing.observe(edge);
  edge.addEventListener("click", () => loadEdge(side));
}
