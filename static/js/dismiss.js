// Dismissing and restoring hits, with Undo.

import { tell } from "./commands.js";
import { secretHeader } from "./pairing.js";

async function send(address, method, hits) {
  const [done, opposite] = method === "PUT" ? ["dismissed", "DELETE"] : ["restored", "PUT"];
  try {
    const response = await fetch(address, { method, headers: secretHeader() });
    if (response.ok) return tell(`${hits} ${done}`, () => send(address, opposite, hits));
    const { error } = await response.json().catch(() => ({ error: `The viewer answered ${response.status}.` }));
    tell(`Not ${done}. ${error}`);
  } catch {
    tell(`Not ${done}. The viewer cannot be reached.`);
  }
}

document.addEventListener("click", (event) => {
  const { dismissal, method, hits } = event.target.closest("[data-dismissal]")?.dataset ?? {};
  // By the second click of a double click, the next hit has moved under the pointer.
  if (dismissal && event.detail < 2) send(dismissal, method, hits);
});
