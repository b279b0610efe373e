// Finding text in the session. The server knows which blocks have it; here each is opened, and the text marked.
import { attempt, command, tell, textAt } from "./commands.js";
import { filled } from "./folds.js";
import { swap } from "./requests.js";
import { go } from "./selection.js";
import { list, order } from "./transcript.js";
import { toRange } from "./viewport.js";

const MOST_MARKS = 2000;

const form = document.getElementById("find");
const { q, back } = form.elements;
const told = form.querySelector("output");
// The matching blocks of the text that was last looked for, the one that is open, and the match in it.
let found = null;
let at = -1;
let within = 0;
let busy = Promise.resolve();

const version = () => `${list.dataset.event} ${list.dataset.at}`;

function rangesIn(block, text) {
  const walker = document.createTreeWalker(block.querySelector(".content"), NodeFilter.SHOW_TEXT);
  const nodes = [];
  let whole = "";
  while (walker.nextNode()) {
    nodes.push([whole.length, walker.currentNode]);
    whole += walker.currentNode.data;
  }
  const spelled = (normal) => text.normalize(normal).replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const edge = (offset, end) => {
    const [start, node] = nodes.findLast(([start]) => start <= offset - end);
    return [node, offset - start];
  };
  return [...whole.matchAll(new RegExp(`${spelled("NFC")}|${spelled("NFD")}`, "giu"))].slice(0, MOST_MARKS).map((match) => {
    const range = new Range();
    range.setStart(...edge(match.index, 0));
    range.setEnd(...edge(match.index + match[0].length, 1));
    return range;
  });
}

// Returns how many matches the block shows. A negative index counts from the last.
function mark(block, text, index) {
  const ranges = rangesIn(block, text).filter((range) => range.startContainer.parentElement.checkVisibility());
  const current = ranges.at(index);
  CSS.highlights.set("found", new Highlight(...ranges));
  CSS.highlights.set("current", new Highlight(...(current ? [current] : [])));
  if (current) toRange(current);
  return ranges.length;
}

async function unfold(block, whole) {
  for (const fold of block.querySelectorAll(".content > details:not(.lost)")) fold.open = true;
  await filled();
  const more = whole && block.querySelector(".more[hx-get]");
  const body = more && more.closest(".body");
  if (more) await swap("GET", more.getAttribute("hx-get"), body);
}

async function look() {
  told.value = "Looking…";
  const query = new URLSearchParams({ q: q.value, at: list.dataset.at });
  found = { text: q.value, version: version(), ...JSON.parse(await textAt(`/api/sessions/${list.dataset.session}/find?${query}`)) };
}

async function step(by) {
  if (!q.value) return;
  const open = found?.text === q.value && document.getElementById(found.matches[at]?.block);
  if (open && within + by >= 0 && within + by < mark(open, found.text, within)) return mark(open, found.text, (within += by));
  if (found?.text !== q.value || found.version !== version()) {
    await look();
    at = open ? found.matches.findIndex((match) => match.order === order(open)) : by > 0 ? -1 : 0;
  }
  const { matches, unread, cut_short: cutShort } = found;
  const gaps = `${unread ? `; ${unread} long output${unread > 1 ? "s" : ""} could not be read` : ""}${cutShort ? "; the time ran out before the end" : ""}`;
  if (!matches.length) {
    CSS.highlights.clear();
    return (told.value = `No match${gaps}`);
  }
  at = (at + by + matches.length) % matches.length;
  const block = await go(matches[at].block, { step: true, focus: false, query: { find: q.value } });
  if (!block) return;
  await unfold(block, matches[at].whole);
  const count = mark(block, found.text, by > 0 ? 0 : -1);
  within = by > 0 ? 0 : count - 1;
  told.value = `Block ${(at + 1).toLocaleString()} of ${matches.length.toLocaleString()}${gaps}`;
  if (!count) tell("The match is in this block, but masked, or in its raw records");
}

function inTurn(by) {
  busy = busy.then(() => step(by)).catch((error) => (told.value = error.message));
}

command("find", ["/"], () => {
  form.hidden = false;
  q.select();
  q.focus();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  inTurn(1);
});
back.addEventListener("click", () => inTurn(-1));
q.addEventListener("input", () => (form.querySelector("a").search = new URLSearchParams({ session: list.dataset.session, q: q.value })));
q.addEventListener("keydown", (event) => {
  if (event.key === "Escape") form.reset();
  if (event.key !== "Enter" || !event.shiftKey) return;
  event.preventDefault();
  inTurn(-1);
});
form.addEventListener("reset", () => {
  [form.hidden, found] = [true, null];
  CSS.highlights.clear();
});

// A search result names the words that matched, and a filtered page hands its find on.
const arrived = new URLSearchParams(location.search);
const linked = document.getElementById(arrived.get("block"));
const words = arrived.get("mark") || arrived.get("find");
if (arrived.get("find")) [form.hidden, q.value] = [false, words];
if (words && linked?.parentElement === list) {
  await unfold(linked, false);
  if (!mark(linked, words, 0)) await attempt("The match was not loaded", () => unfold(linked, true).then(() => mark(linked, words, 0)));
}
