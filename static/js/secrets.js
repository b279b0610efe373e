// A masked secret is not in the page. It is fetched when the reader asks, and stays revealed through updates.

import { attempt, command, tell, textAt } from "./commands.js";

const MASK = "••••••";
const revealed = new Map();
// Those that the reader hid again while all are revealed.
const hidden = new Set();
let everything = false;

function draw() {
  for (const mask of document.querySelectorAll(".secret")) {
    const key = mask.dataset.secret;
    if (everything && !revealed.has(key) && !hidden.has(key)) reveal(key);
    const text = revealed.get(key) ?? MASK;
    if (mask.textContent !== text) mask.textContent = text;
    mask.ariaPressed = text !== MASK;
  }
}

async function reveal(key) {
  revealed.set(key, MASK);
  await attempt("Not revealed", async () => {
    const secret = await textAt(`/secrets/${key}`);
    if (revealed.has(key)) revealed.set(key, secret);
  });
  draw();
}

function toggle(event) {
  const mask = event.target.closest?.(".secret");
  if (!mask || (event.type === "keydown" && !["Enter", " "].includes(event.key))) return;
  event.preventDefault();
  event.stopPropagation();
  const key = mask.dataset.secret;
  if (mask.textContent === MASK) {
    hidden.delete(key);
    reveal(key);
  } else if (event.type === "keydown" || getSelection().isCollapsed) {
    // A click that ends a selection is for copying the secret.
    hidden.add(key);
    revealed.delete(key);
    draw();
  }
}

// Captured, so that a mask does not also follow its link or open its fold.
for (const type of ["click", "keydown"]) document.addEventListener(type, toggle, true);

command("secrets", ["s"], () => {
  everything = !everything && !revealed.size;
  revealed.clear();
  hidden.clear();
  document.querySelector("[data-command=secrets]").ariaPressed = everything;
  tell(everything ? "Secrets are revealed" : "Secrets are masked, as best we can");
  draw();
});
document.addEventListener("htmx:after:swap", draw);
