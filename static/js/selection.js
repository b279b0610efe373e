// The selected block: reaching it by link or key, and what can be done with it.

import { attempt, command, copy, tell, textAt } from "./commands.js";
import { address, isRow, list, loadAround, loadEdge, order, toLatest } from "./transcript.js";
import { lowestInView, toBlock, toEnd, unpin } from "./viewport.js";

const actions = document.getElementById("actions");
let selectedId = null;

const selected = () => (selectedId && document.getElementById(selectedId)) || null;
const linked = (url) => (url.origin + url.pathname === address ? new URLSearchParams(url.search).get("block") : null);

// A filter stays in the address only while the block is among those that it shows.
function addressOf(id, filtered = true, more = {}) {
  const { show, at } = list.dataset;
  const query = new URLSearchParams({ ...(filtered && show && { show }), ...(at && { at }), ...(id && { block: id }), ...more });
  return query.size ? `${address}?${query}` : address;
}

function mark() {
  for (const block of list.querySelectorAll(":scope > [aria-current]")) block.ariaCurrent = null;
  if (selected()) selected().ariaCurrent = "true";
  actions.hidden = !selected();
}

function select(id, { open = false } = {}) {
  const block = id && document.getElementById(id);
  if (block?.parentElement !== list) return false;
  selectedId = id;
  mark();
  actions.querySelector("a").search = `?block=${id}`;
  if (open) block.querySelector(".content > details")?.setAttribute("open", "");
  toBlock(block, open);
  return true;
}

function deselect() {
  selectedId = null;
  mark();
}

// Returns the block, unless it cannot be loaded or takes another page to show. `query` is for that page.
export async function go(id, { open = true, step = false, focus = true, query } = {}) {
  if (!document.getElementById(id) && !list.dataset.show && !(await loadAround(id))) return;
  if (!select(id, { open })) return location.assign(addressOf(id, false, query));
  history[step ? "replaceState" : "pushState"](null, "", addressOf(id));
  // So that Tab goes on from here.
  if (focus) selected().querySelector(".content summary, .meta a").focus({ preventScroll: true });
  return selected();
}

// With nothing selected, moving starts from the lowest block in view.
command("block", ["j", "k"], async (key) => {
  const rows = () => [...list.children].filter(isRow);
  const beside = () =>
    key === "j" ? rows().find((row) => order(row) > order(selected())) : rows().findLast((row) => order(row) < order(selected()));
  if (selected() && !beside()) await loadEdge(key === "j" ? "later" : "earlier");
  const next = selected() ? beside() : lowestInView();
  if (next) go(next.id, { open: false, step: true });
});

const neighbour = async (query) => JSON.parse(await textAt(`${address}/neighbour?${new URLSearchParams(query)}`)).block;

for (const [letter, show, noun] of [["p", "prompts", "prompt"], ["f", "failures", "failure"], ["h", "hits", "hit"]]) {
  command(show, [letter, letter.toUpperCase()], async (key) => {
    const back = key !== letter;
    const from = selected() ?? lowestInView();
    if (!from) return;
    const direction = back ? "earlier" : "later";
    await attempt(`Could not go to the ${direction} ${noun}`, async () => {
      const block = await neighbour({ show, order: order(from) + (back && !selected() ? 1 : 0), ...(back && { back }) });
      if (block) await go(block);
      else tell(`No ${direction} ${noun}`);
    });
  });
}

export function onSelected(name, keys, run) {
  command(name, keys, () => (selected() ? run(selected()) : tell("Select a block first, with J or K")));
}

onSelected("open", ["o"], (block) => block.querySelector(".content summary")?.click());
onSelected("raw", ["r"], (block) => block.querySelector(":scope > .raw > summary").click());
onSelected("copy", ["c"], (block) => copy("the block, with secrets masked", textAt(`${address}/blocks/${block.id}/text?masked`)));
onSelected("link", ["l"], (block) => copy("the link", addressOf(block.id, false)));

command("end", ["e", "End"], () => {
  deselect();
  history.replaceState(null, "", addressOf(null));
  toLatest();
  // So that Tab goes on from the end, and not from the block that was selected.
  document.getElementById("transcript-end").focus({ preventScroll: true });
});
command("start", ["b", "Home"], () =>
  attempt("Could not go to the first prompt", async () => {
    // A session may begin with a slash command or a brief.
    const block = (await neighbour({ show: "causes" })) ?? (await neighbour({}));
    if (block) await go(block, { open: false });
    else tell("The session has no blocks yet");
  }),
);
command("deselect", ["Escape"], () => {
  deselect();
  unpin();
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not(#to-now)");
  const id = link && !event.ctrlKey && !event.metaKey && !event.shiftKey && linked(link);
  if (!id || document.getElementById(id)?.parentElement !== list) return;
  event.preventDefault();
  go(id);
});

addEventListener("popstate", () => {
  if (linked(location)) return select(linked(location), { open: true }) || location.reload();
  deselect();
  toLatest();
});

list.addEventListener("merged", mark);
if (!select(linked(location), { open: true })) toEnd();
