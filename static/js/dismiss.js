// Dismissing and restoring hits, with Undo.

import { attempt, tell } from "./commands.js";
import { secretHeader } from "./pairing.js";
import { request } from "./requests.js";

function send(address, method, hits) {
  const [done, opposite] = method === "PUT" ? ["dismissed", "DELETE"] : ["restored", "PUT"];
  attempt(`Not ${done}`, async () => {
    await request(address, { method, headers: secretHeader() });
    tell(`${hits} ${done}`, () => send(address, opposite, hits));
  });
}

document.addEventListener("click", (event) => {
  const { dismissal, method, hits } = event.target.closest("[data-dismissal]")?.dataset ?? {};
  // By the second click of a double click, the next hit has moved under the pointer.
  if (dismissal && event.detail < 2) send(dismissal, method, hits);
});
