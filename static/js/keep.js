// Keeping a copy of the session's log, and giving it up.
import { attempt, command, tell } from "./commands.js";
import { request } from "./requests.js";
import { list } from "./transcript.js";

async function ask(method, query = "") {
  try {
    await request(`/api/sessions/${list.dataset.session}/keep${query}`, { method });
  } catch (error) {
    if (error.status !== 409) throw error;
    if (confirm(`${error.message}\n\nDelete it for good?`)) await ask(method, "?last_copy=delete");
    return;
  }
  tell(method === "PUT" ? "Kept. The copy follows the log, and outlives it" : "Our copy is deleted");
  // A past moment has no stream to bring the news.
  if (list.dataset.at) location.reload();
}

command("keep", [], () => {
  const [outcome, method] = document.querySelector("#keep [aria-pressed=true]") ? ["Not deleted", "DELETE"] : ["Not kept", "PUT"];
  attempt(outcome, () => ask(method));
});
