// Where the reader is in the transcript: following its end, or holding a place while it changes.

const NEAR_END_PX = 24;

const scroller = document.getElementById("transcript");
const list = document.getElementById("blocks");
const later = document.getElementById("later");
const button = document.getElementById("to-end");
let lastTop = 0;
let unseen = 0;
// What the reader opened or selected. It is the anchor, and the end is not followed, until they scroll.
let pinned = null;
// The elements to hold still, innermost first, each with its position. An outer one stands in for one that is gone.
let anchors = [];

export let following = true;

const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
// Scrolling does not change it. A change of height above the element does, also one outside the transcript.
const positionOf = (element) => element.getBoundingClientRect().top + scroller.scrollTop + scrollY;
const isShown = (element) => element.isConnected && element.checkVisibility();

export function highestInView() {
  const { top } = scroller.getBoundingClientRect();
  return [...list.children].find((block) => block.getBoundingClientRect().bottom > top);
}

export function lowestInView() {
  const { bottom } = scroller.getBoundingClientRect();
  return [...list.children].findLast((block) => block.offsetHeight && block.getBoundingClientRect().top < bottom);
}

// The block in the middle of the view, which may be one of an open sub-agent.
function middleBlock() {
  const middle = scroller.getBoundingClientRect().top + scroller.clientHeight / 2;
  const reaches = (block) => isShown(block) && block.getBoundingClientRect().bottom > middle;
  const outer = [...list.children].find(reaches) ?? list.lastElementChild;
  return [...(outer?.querySelectorAll(".block") ?? [])].find(reaches) ?? outer;
}

// Take the present position as the one to hold.
function remember() {
  lastTop = scroller.scrollTop;
  anchors = [];
  if (!pinned?.isConnected) pinned = null;
  for (let one = following ? null : (pinned ?? middleBlock()); one; one = one.parentElement.closest(".block")) {
    anchors.push([one, positionOf(one)]);
  }
  if (following || (later.hidden && distanceToEnd() <= 1)) unseen = 0;
  button.hidden = following || (!unseen && later.hidden && distanceToEnd() < scroller.clientHeight / 2);
  button.textContent = unseen ? `↓ ${unseen.toLocaleString()} new` : "↓ Latest";
}

// Note how the reader has scrolled, and undo whatever else has moved the text. It is safe to call at any time.
function holdStill() {
  // When the text gets shorter, the browser scrolls up to its new end. That is not the reader's doing.
  const scrolled = scroller.scrollTop < lastTop && distanceToEnd() <= 1 ? 0 : scroller.scrollTop - lastTop;
  const [anchor, position] = anchors.find(([element]) => isShown(element)) ?? [];
  const shift = anchor ? positionOf(anchor) - position : 0;
  if (Math.abs(shift) >= 0.5) scroller.scrollTop = lastTop + scrolled + shift;
  if (scrolled) pinned = null;
  if (scrolled < 0 || !later.hidden) following = false;
  else if (!pinned && distanceToEnd() <= (scrolled ? NEAR_END_PX : 1)) following = true;
  if (following && distanceToEnd() > 1) scroller.scrollTop = scroller.scrollHeight;
  remember();
}

function pin(element) {
  [following, pinned] = [false, element];
  remember();
}

export function toEnd() {
  [following, pinned] = [true, null];
  scroller.scrollTop = scroller.scrollHeight;
  remember();
}

export function toBlock(block, centred) {
  block.scrollIntoView({ block: block.offsetHeight > scroller.clientHeight * 0.8 ? "start" : centred ? "center" : "nearest" });
  pin(block);
}

// Put a block at this distance from the top of the window, and stop following.
export function toPlace(block, top) {
  scroller.scrollTop += block.getBoundingClientRect().top - top;
  pin(block);
}

export function toRange(range) {
  const [{ top, bottom }, view] = [range, scroller].map((one) => one.getBoundingClientRect());
  if (top < view.top + 30 || bottom > view.bottom - 30) {
    // An output may scroll inside its block.
    range.startContainer.parentElement.scrollIntoView({ block: "nearest" });
    for (let box = range.startContainer.parentElement; scroller.contains(box); box = box.parentElement) {
      box.scrollTop += range.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
    }
  }
  pin(range.startContainer.parentElement);
}

// Following goes on if the end is in view.
export function unpin() {
  pinned = null;
  holdStill();
}

// Run a change to the transcript without moving what the reader is looking at. It returns how many blocks are new.
export function preservingScroll(change) {
  holdStill();
  unseen += change() ?? 0;
  if (following) toEnd();
  else holdStill();
}

// Someone who opens a fold wants to read it, not to be carried past it.
list.addEventListener("click", ({ target }) => {
  const control = target.closest("summary, button");
  if (!control) return;
  pin(control);
  if (control.matches("[open] > summary")) requestAnimationFrame(unpin);
});

// Each of these comes before the next paint, so the reader sees no jump.
scroller.addEventListener("scroll", holdStill, { passive: true });
scroller.addEventListener("htmx:after:swap", holdStill);
const resizes = new ResizeObserver(holdStill);
resizes.observe(list);
resizes.observe(scroller);

// The keys that scroll act on the transcript, unless the focus is in something else that takes them.
document.addEventListener("keydown", ({ key, target }) => {
  const scrolls = ["PageUp", "PageDown", "ArrowUp", "ArrowDown"].includes(key) || (key === " " && target === document.body);
  if (scrolls && !target.closest(".scroll, .waits, .notices, .panes, dialog, [popover], input, select, textarea")) scroller.focus({ preventScroll: true });
});
