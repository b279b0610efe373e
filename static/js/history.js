// The tool history's filter.

const form = document.getElementById("tool-filter");

function apply() {
  const { tool, age, verdict } = Object.fromEntries(new FormData(form));
  const rows = [...document.querySelectorAll("#tools li")];
  const newest = rows.at(-1)?.dataset.at;
  for (const row of rows) {
    const shown =
      row.dataset.tool.toLowerCase().includes(tool.trim().toLowerCase()) &&
      (!verdict || row.dataset.verdict === verdict) &&
      (!age || newest - row.dataset.at <= Number(age));
    if (row.hidden === shown) row.hidden = !shown;
  }
  document.getElementById("no-tools").hidden = !rows.length || rows.some((row) => !row.hidden);
}

form.addEventListener("input", apply);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("htmx:after:swap", apply);
