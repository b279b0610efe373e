// A masked secret is not in the page. It is fetched when the reader asks, and stays revealed through updates.

import { command, tell, textAt } from "./commands.js";

const MASK = "••••••";
const revealed = new Map();
let everything = false;

function draw() {
  for (const mask of document.querySelectorAll(".secret")) {
    if (everything && !revealed.has(mask.dataset.secret)) reveal(mask.dataset.secret);
    const text = revealed.get(mask.dataset.secret) ?? MASK;
    if (mask.textContent !== text) mask.textContent = text;
  }
}

async function reveal(key) {
  revealed.set(key, MASK);
  try {
    const secret = await textAt(`/secrets/${key}`);
    if (revealed.has(key)) revealed.set(key, secret);
  } catch {
    tell("Reload the page to reveal this");
  }
  draw();
}

// Captured, so that a click on a mask does not also follow its link or open its fold.
document.addEventListener(
  "click",
  (event) => {
    const key = event.target.closest(".secret")?.dataset.secret;
    if (!key || (revealed.get(key) ?? MASK) !== MASK) return;
    event.preventDefault();
    event.stopPropagation();
    reveal(key);
  },
  true,
);

command("secrets", ["s"], () => {
  everything = !everything && !revealed.size;
  revealed.clear();
  document.querySelector("[data-command=secrets]").ariaPressed = everything;
  tell(everything ? "Secrets are revealed" : "Secrets are masked, as best we can");
  draw();
});
document.addEventListener("htmx:after:swap", draw);
