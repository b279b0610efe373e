// Side panes fold, and stay as the reader left them.

const folded = new Set(JSON.parse(localStorage.getItem("folded") ?? "[]"));

function draw() {
  for (const button of document.querySelectorAll("[data-folds]")) {
    button.ariaExpanded = !folded.has(button.dataset.folds);
    button.closest(".pane").classList.toggle("folded", folded.has(button.dataset.folds));
  }
}

document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-folds]")?.dataset.folds;
  if (!name) return;
  if (!folded.delete(name)) folded.add(name);
  localStorage.setItem("folded", JSON.stringify([...folded]));
  draw();
});
document.addEventListener("htmx:after:swap", draw);
draw();
