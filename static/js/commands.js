// Commands have a key, and a button may name one with data-command. Each page adds its own.

import { request } from "./requests.js";

const [SHORT_MS, LONG_MS] = [3000, 10_000];

const commands = new Map();
const byKey = new Map();
const toast = document.getElementById("toast");
let toastTimer, undoLast;

export function command(name, keys, run) {
  commands.set(name, run);
  for (const key of keys) byKey.set(key, name);
}

// With `undo`, the message has a button and stays longer.
export function tell(text, undo) {
  toast.textContent = text;
  toast.classList.remove("failed");
  undoLast = undo;
  if (undo) toast.append(" ", Object.assign(document.createElement("button"), { textContent: "Undo", onclick: runUndo }));
  hideToastIn(undo ? LONG_MS : SHORT_MS);
}

function hideToastIn(delay) {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), delay);
}

function tellFailure(outcome, error) {
  tell(`${outcome}. ${error.message}`);
  toast.classList.add("failed");
  hideToastIn(LONG_MS);
}

// Runs what the reader asked for. If it throws, the page says the outcome, such as "Not saved", and the reason.
export async function attempt(outcome, action) {
  try {
    return await action();
  } catch (error) {
    tellFailure(outcome, error);
  }
}

// The same for an element with hx-get or the like, which names its outcome in data-failure.
document.addEventListener("htmx:error", ({ target, detail: { ctx, error } }) => {
  if (ctx && !ctx.onError && target.id !== "stream") tellFailure(target.dataset.failure ?? "Not done", error);
});

function runUndo(event) {
  if (event.detail > 1) return;
  const undo = undoLast;
  tell(undo ? "" : "Nothing to undo");
  undo?.();
}

command("undo", ["z"], runUndo);

export const textAt = async (address) => (await request(address)).text();

// However often it is asked for while it runs, the task runs only once more afterwards.
export function oneAtATime(task) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task();
    }
    running = false;
  };
}

// `text` may be a promise. Safari allows a write only during the click or key press, so it is given the promise.
export function copy(what, text) {
  const blob = Promise.resolve(text).then((whole) => new Blob([whole], { type: "text/plain" }));
  return attempt("Not copied", async () => {
    if (!navigator.clipboard) throw new Error("Browsers allow it only on localhost or over HTTPS.");
    const written = navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]).then(() => true, () => false);
    await blob;
    if (!(await written)) throw new Error("The browser refused.");
    tell(`Copied ${what}`);
  });
}

document.addEventListener("keydown", (event) => {
  const chord = event.ctrlKey || event.metaKey;
  // A dialog's field keeps the focus for a moment after the dialog has closed.
  const busy = event.target.closest("dialog")?.open ?? event.target.closest("input, textarea, select");
  const name = chord ? event.key === "k" && "switch" : !busy && !event.altKey && byKey.get(event.key);
  if (!name) return;
  // Escape also closes whatever the browser has open.
  if (event.key !== "Escape") event.preventDefault();
  commands.get(name)(event.key);
});

document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-command]")?.dataset.command;
  if (!name) return;
  document.getElementById("menu").hidePopover();
  commands.get(name)();
});

document.addEventListener("click", (event) => {
  const text = event.target.closest("[data-copy-command]")?.dataset.copyCommand;
  if (text) copy("the command", text);
  const source = event.target.closest("[data-copy-from]")?.dataset.copyFrom;
  if (source) copy("the Markdown, with secrets masked", textAt(source));
});
