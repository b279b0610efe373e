// Where the reader is in the transcript: following its end, or holding a place while it changes.

const NEAR_END_PX = 24;

const scroller = document.getElementById("transcript");
const list = document.getElementById("blocks");
const later = document.getElementById("later");
const button = document.getElementById("to-end");
let lastTop = 0;
let unseen = 0;

export let following = true;

const distanceToEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

export function highestInView() {
  const { top } = scroller.getBoundingClientRect();
  return [...list.children].find((block) => block.getBoundingClientRect().bottom > top);
}

export function lowestInView() {
  const { bottom } = scroller.getBoundingClientRect();
  return [...list.children].findLast((block) => block.offsetHeight && block.getBoundingClientRect().top < bottom);
}

// Only moving up stops the following. The end also moves away when an image loads, and that must not.
function look() {
  if (later.hidden && distanceToEnd() <= (following ? 1 : NEAR_END_PX) && scroller.scrollTop >= lastTop) {
    following = true;
  } else if (!later.hidden || (scroller.scrollTop < lastTop && distanceToEnd() > 1)) {
    following = false;
  }
  lastTop = scroller.scrollTop;
  showButton();
}

function showButton() {
  if (following) unseen = 0;
  button.hidden = following || (!unseen && later.hidden && distanceToEnd() < scroller.clientHeight / 2);
  button.textContent = unseen ? `↓ ${unseen.toLocaleString()} new` : "↓ Latest";
}

export function toEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  showButton();
}

export function toBlock(block, centred) {
  following = false;
  block.scrollIntoView({ block: block.offsetHeight > scroller.clientHeight * 0.8 ? "start" : centred ? "center" : "nearest" });
  lastTop = scroller.scrollTop;
  look();
}

// Put a block at this distance from the top of the window, and stop following.
export function toPlace(block, top) {
  following = false;
  scroller.scrollTop += block.getBoundingClientRect().top - top;
  lastTop = scroller.scrollTop;
  showButton();
}

export function toRange(range) {
  following = false;
  const [{ top, bottom }, view] = [range, scroller].map((one) => one.getBoundingClientRect());
  if (top < view.top + 30 || bottom > view.bottom - 30) {
    // An output may scroll inside its block.
    range.startContainer.parentElement.scrollIntoView({ block: "nearest" });
    for (let box = range.startContainer.parentElement; scroller.contains(box); box = box.parentElement) {
      box.scrollTop += range.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 2;
    }
  }
  lastTop = scroller.scrollTop;
  showButton();
}

// Run a change to the transcript without moving what the reader is looking at. It returns how many blocks are new.
export function preservingScroll(change) {
  look();
  const anchor = following ? null : highestInView();
  const before = anchor?.getBoundingClientRect().top;
  unseen += change() ?? 0;
  if (following) return toEnd();
  if (anchor?.isConnected) scroller.scrollTop += anchor.getBoundingClientRect().top - before;
  lastTop = scroller.scrollTop;
  showButton();
}

scroller.addEventListener("scroll", look, { passive: true });

// Someone who opens a fold wants to read it, not to be carried past it.
list.addEventListener("click", (event) => {
  if (!event.target.closest("details:not([open]) > summary, button")) return;
  following = false;
  requestAnimationFrame(look);
});

const resizes = new ResizeObserver(() => following && toEnd());
resizes.observe(list);
resizes.observe(scroller);
