// Keeping a copy of the session's log, and giving it up.
import { command, tell } from "./commands.js";
import { list } from "./transcript.js";

async function ask(method, query = "") {
  const response = await fetch(`/api/sessions/${list.dataset.session}/keep${query}`, { method });
  const { error } = response.ok ? {} : await response.json();
  if (response.status === 409) {
    if (confirm(`${error}\n\nDelete it for good?`)) await ask(method, "?last_copy=delete");
  } else {
    tell(error ?? (method === "PUT" ? "Kept. The copy follows the log, and outlives it" : "Our copy is deleted"));
    // A past moment has no stream to bring the news.
    if (response.ok && list.dataset.at) location.reload();
  }
}

command("keep", [], () => ask(document.querySelector("#keep [aria-pressed=true]") ? "DELETE" : "PUT").catch(() => tell("The viewer cannot be reached")));
