// Commands have a key, and a button may name one with data-command. Each page adds its own.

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
  undoLast = undo;
  if (undo) toast.append(" ", Object.assign(document.createElement("button"), { textContent: "Undo", onclick: runUndo }));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), undo ? 10_000 : 3000);
}

function runUndo(event) {
  if (event.detail > 1) return;
  const undo = undoLast;
  tell(undo ? "" : "Nothing to undo");
  undo?.();
}

command("undo", ["z"], runUndo);

export async function textAt(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.text();
}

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

export async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(await text);
    tell(`Copied ${what}`);
  } catch {
    tell(`Could not copy ${what}`);
  }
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
