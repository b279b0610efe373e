// The rule editor. It keeps its draft for as long as the tab lives, since following a hit leaves the page.

import { oneAtATime } from "./commands.js";
import { swap } from "./requests.js";

const editor = document.getElementById("editor");
const { draft } = editor.elements;
const explained = document.getElementById("draft-explained");

// Shows how the draft sees the chosen call, as it is typed.
const explain = oneAtATime(async () => {
  if (!explained) return;
  const values = Object.fromEntries(new FormData(editor));
  await swap("POST", "/rules/explain", explained, { values }).catch((error) => (explained.textContent = error.message));
});

draft.value = sessionStorage.getItem("draft") ?? draft.value;
draft.addEventListener("input", () => {
  sessionStorage.setItem("draft", draft.value);
  explain();
});
draft.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
});
explain();
