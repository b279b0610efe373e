// Finding text in a session and its sub-agents. The server knows which blocks have it; here each is opened, and the
// text marked. A match on another page takes the find along in its address.
import { attempt, command, tell, textAt } from "./commands.js";
import { filled } from "./folds.js";
import { swap } from "./requests.js";
import { go } from "./selection.js";
import { list } from "./transcript.js";
import { urlOf } from "./urls.js";
import { toRange } from "./viewport.js";

const MOST_MARKS = 2000;
// What repeats a part of an open block, belongs to another block, or is not from the log. The server counts none of it.
const NOT_COUNTED = "details[open] > summary > .gist, details[open]:has(> .body .argument) > summary > .target, .preview, .children, .folded, .flags, .why, .more, .number";

const arrived = new URLSearchParams(location.search);
const form = document.getElementById("find");
const { q, back } = form.elements;
const told = form.querySelector("output");
// The matching blocks of the text that was last looked for, the one that is open, and the match in it.
let found = null;
let at = -1;
let within = 0;
let busy = Promise.resolve();
// The session in which the find began.
let top = arrived.get("in") ?? list.dataset.session;

const version = () => `${list.dataset.event} ${list.dataset.at}`;
const indexOf = (block) => found.matches.findIndex((match) => match.session === list.dataset.session && match.block === block.id);

// Folds case as the server does. A pattern's `i` flag alone knows neither that ß is ss nor the Turkish forms of i.
// `origin` maps an offset in the folded text back to the text; `end` is 1 for the end of a match, and else 0.
function caseless(text) {
  const resized = [];
  let gained = 0;
  const folded = text.replace(/.[\p{M}\u1160-\u11ff]+|[^\0-\x7f]/gu, (letter, start) => {
    const plain = letter.toLowerCase().toUpperCase().toLowerCase().replace("i\u0307", "i").normalize("NFC");
    if (plain.length !== letter.length) resized.push([start + gained, plain.length, start, letter.length]);
    gained += plain.length - letter.length;
    return plain;
  });
  const origin = (offset, end) => {
    const [from, size, start, length] = resized.findLast(([from]) => from <= offset - end) ?? [0, 0, 0, 0];
    return offset < from + size ? start + end * length : start + length + offset - from - size;
  };
  return { folded, origin };
}

function rangesIn(block, text, wholeWords) {
  const walker = document.createTreeWalker(block.querySelector(".content"), NodeFilter.SHOW_TEXT);
  const nodes = [];
  let [whole, line] = ["", null];
  while (walker.nextNode()) {
    const { parentElement, data } = walker.currentNode;
    if (parentElement.closest(NOT_COUNTED)) continue;
    const next = parentElement.closest("td, pre, p, li, div, summary > *");
    if (next !== line) whole += "\n";
    nodes.push([whole.length, walker.currentNode]);
    [whole, line] = [whole + data, next];
  }
  const { folded, origin } = caseless(whole);
  const edge = (at, end) => {
    const offset = origin(at, end);
    const [start, node] = nodes.findLast(([start]) => start <= offset - end);
    return [node, offset - start];
  };
  const pattern = caseless(text).folded.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  const source = wholeWords ? `(?<![\\p{L}\\p{N}])${pattern}(?![\\p{L}\\p{N}])` : pattern;
  return [...folded.matchAll(new RegExp(source, "giu"))].slice(0, MOST_MARKS).map((match) => {
    const range = new Range();
    range.setStart(...edge(match.index, 0));
    range.setEnd(...edge(match.index + match[0].length, 1));
    return range;
  });
}

// Returns how many matches the block shows. A negative index counts from the last.
function mark(block, text, index, wholeWords = false) {
  const ranges = rangesIn(block, text, wholeWords).filter((range) => range.startContainer.parentElement.checkVisibility());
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
  // A past moment belongs to this page, so the find does not leave it.
  const { at: moment, session } = list.dataset;
  if (moment) top = session;
  const query = new URLSearchParams({ q: q.value, ...(moment ? { at: moment } : { sub_agents: "" }) });
  found = { text: q.value, version: version(), ...JSON.parse(await textAt(`/api/sessions/${top}/find?${query}`)) };
}

function report() {
  const { matches, total, unread, cut_short: cutShort } = found;
  const gaps = `${unread ? `; ${unread} long output${unread > 1 ? "s" : ""} could not be read` : ""}${cutShort ? "; the time ran out before the end" : ""}`;
  if (!matches.length) return (told.value = `No match${gaps}`);
  const number = matches.slice(0, at).reduce((sum, match) => sum + match.count, 0) + Math.min(within + 1, matches[at].count);
  told.value = `${number.toLocaleString()} of ${total.toLocaleString()}${matches[at].session === top ? "" : ", in a sub-agent"}${gaps}`;
}

// Marks the block's first match, or its last when going back.
async function enter(block, by) {
  await unfold(block, found.matches[at].whole);
  const count = mark(block, found.text, by > 0 ? 0 : -1);
  within = by > 0 ? 0 : Math.max(0, count - 1);
  report();
  if (!count) tell("The match is in this block, but masked, or in its raw records");
}

async function step(by) {
  if (!q.value) return;
  const open = found?.text === q.value && document.getElementById(found.matches[at]?.block);
  if (open && within + by >= 0 && within + by < mark(open, found.text, within)) {
    mark(open, found.text, (within += by));
    return report();
  }
  if (found?.text !== q.value || found.version !== version()) {
    await look();
    // A new text is looked for on this page first.
    const first = Math.max(0, found.matches.findIndex((match) => match.session === list.dataset.session));
    at = open ? indexOf(open) : by > 0 ? first - 1 : first;
  }
  const { matches } = found;
  if (!matches.length) {
    CSS.highlights.clear();
    return report();
  }
  at = (at + by + matches.length) % matches.length;
  const { session, block: id } = matches[at];
  const query = { find: q.value, in: top, ...(by < 0 && { back: "" }) };
  if (session !== list.dataset.session) {
    return location.assign(urlOf(`/sessions/${session}?${new URLSearchParams({ block: id, ...query })}`));
  }
  const block = await go(id, { step: true, focus: false, query });
  if (block) await enter(block, by);
}

async function resume(block, by) {
  await look();
  at = indexOf(block);
  if (at < 0) return step(1);
  await enter(block, by);
}

function inTurn(work) {
  busy = busy.then(work).catch((error) => (told.value = error.message));
}

command("find", ["/"], () => {
  form.hidden = false;
  q.select();
  q.focus();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  inTurn(() => step(1));
});
back.addEventListener("click", () => inTurn(() => step(-1)));
q.addEventListener("input", () => (form.querySelector("a").search = new URLSearchParams({ session: top, q: q.value })));
q.addEventListener("keydown", (event) => {
  if (event.key === "Escape") form.reset();
  if (event.key !== "Enter" || !event.shiftKey) return;
  event.preventDefault();
  inTurn(() => step(-1));
});
form.addEventListener("reset", () => {
  [form.hidden, found, top] = [true, null, list.dataset.session];
  CSS.highlights.clear();
});

// A search result names the text that matched. Where it stands as whole words, it is marked only there.
async function land(block, text) {
  const wholeWords = arrived.has("words");
  await unfold(block, false);
  if (mark(block, text, 0, wholeWords)) return;
  await unfold(block, true);
  if (!mark(block, text, 0, wholeWords) && !mark(block, text, 0)) tell("The match is in this block, but masked, or too far on to be shown");
}

const linked = document.getElementById(arrived.get("block"));
if (arrived.get("find")) {
  [form.hidden, q.value] = [false, arrived.get("find")];
  q.dispatchEvent(new Event("input"));
  q.focus({ preventScroll: true });
  if (linked?.parentElement === list) inTurn(() => resume(linked, arrived.has("back") ? -1 : 1));
} else if (arrived.get("mark") && linked?.parentElement === list) {
  await attempt("The match was not loaded", () => land(linked, arrived.get("mark")));
}
