// The rule editor keeps its draft for as long as the tab lives, since following a hit leaves the page.

const editor = document.getElementById("editor");
const { draft } = editor.elements;

draft.value = sessionStorage.getItem("draft") ?? draft.value;
draft.addEventListener("input", () => sessionStorage.setItem("draft", draft.value));
draft.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
});
editor.addEventListener("htmx:error", () => {
  document.getElementById("dry-run").textContent = "The viewer cannot be reached, so the draft was not tried.";
});
