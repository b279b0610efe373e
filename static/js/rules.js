// The rule editor. It keeps its draft for as long as the tab lives, since following a hit leaves the page.

import { oneAtATime } from "./commands.js";

const editor = document.getElementById("editor");
const { draft } = editor.elements;
const result = document.getElementById("dry-run");
const explained = document.getElementById("draft-explained");

// Shows how the draft sees the chosen call, as it is typed.
const explain = oneAtATime(async () => {
  if (!explained) return;
  const values = Object.fromEntries(new FormData(editor));
  await htmx.ajax("POST", "/rules/explain", { source: explained, target: explained, values });
});

draft.value = sessionStorage.getItem("draft") ?? draft.value;
draft.addEventListener("input", () => {
  sessionStorage.setItem("draft", draft.value);
  explain();
});
draft.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
});
editor.parentElement.addEventListener("htmx:error", () => {
  result.textContent = "The viewer cannot be reached, so nothing was tried or saved.";
});
explained?.addEventListener("htmx:error", () => (explained.textContent = "The viewer cannot be reached."));
explain();
