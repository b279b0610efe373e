// Choosing what to export.
import { attempt, command, tell } from "./commands.js";
import { request } from "./requests.js";
import { onSelected } from "./selection.js";

const dialog = document.getElementById("export");
const form = dialog.querySelector(".choices");
const { from, to, hit, whole } = form.elements;
const ownAction = form.action;

const named = (input, edge) => (input.value ? `the block of ${input.dataset.time}` : `the ${edge}`);

function open() {
  const range = from.value || to.value ? `From ${named(from, "start")} to ${named(to, "end")}.` : "";
  form.querySelector("output").value = hit.value ? "One hit, with its evidence." : range || "The whole session, with its sub-agents.";
  whole.hidden = !hit.value && !range;
  if (!dialog.open) dialog.showModal();
}

function choose(action, block = "") {
  [form.action, hit.value] = [action, block];
}

function bound(input, block) {
  choose(ownAction);
  [input.value, input.dataset.time] = [block.id, block.querySelector(".meta a").textContent];
}

command("export", ["x"], () => {
  choose(ownAction);
  open();
});
onSelected("from", [], (block) => {
  bound(from, block);
  tell("The range starts here. Select its last block, or choose Export");
});
onSelected("to", [], (block) => {
  bound(to, block);
  open();
});
whole.addEventListener("click", () => {
  from.value = to.value = "";
  choose(ownAction);
  open();
});
// A download that cannot start would replace this page with the browser's error, so the viewer is asked first.
form.addEventListener("submit", (event) => {
  event.preventDefault();
  dialog.close();
  attempt("Not exported", () => request("/api/health").then(() => form.submit()));
});
document.getElementById("hits").addEventListener("click", (event) => {
  const link = event.target.closest("a[download]");
  if (!link) return;
  event.preventDefault();
  from.value = to.value = "";
  choose(link.origin + link.pathname, new URLSearchParams(link.search).get("hit"));
  open();
});
