// What every page has: the switcher, the help, the theme, and moving between sessions.

import { command, tell } from "./commands.js";
import { swap } from "./requests.js";
import { urlOf } from "./urls.js";
import "./attention.js";
import "./dismiss.js";
import "./pairing.js";
import "./secrets.js";
import "./turns.js";

const switcher = document.getElementById("switcher");
const query = switcher.querySelector("input");
const results = document.getElementById("switcher-results");
const choices = () => [...results.querySelectorAll("[role=option]")];
let searching = Promise.resolve();

function choose(choice) {
  for (const one of choices()) one.setAttribute("aria-selected", one === choice);
  query.setAttribute("aria-activedescendant", choice?.id ?? "");
  choice?.scrollIntoView({ block: "nearest" });
}

// In turn, so that a slow answer cannot replace a newer one.
function search() {
  searching = searching.then(async () => {
    const address = `/switcher?${new URLSearchParams({ q: query.value })}`;
    await swap("GET", address, results).catch((error) => (results.textContent = error.message));
    choose(choices()[0]);
  });
}

query.addEventListener("input", search);
query.addEventListener("keydown", async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined) return;
  event.preventDefault();
  await searching;
  const all = choices();
  const at = all.findIndex((one) => one.ariaSelected === "true");
  if (step) choose(all.at((at + step) % all.length));
  else all[at]?.click();
});

command("switch", [], () => {
  if (!switcher.open) switcher.showModal();
  query.select();
  search();
});
command("help", ["?"], () => document.getElementById("help").showModal());
command("search", ["/"], () => {
  const box = document.getElementById("search") ?? document.querySelector(".search-box input");
  if (box.checkVisibility()) box.select();
  else location.assign(urlOf("/search"));
});
command("home", ["g"], () => location.assign(urlOf("/")));

command("session", ["]", "["], (key) => {
  const links = [...document.querySelectorAll("#sidebar li > a, .queued > a.title")];
  const next = links[links.findIndex((link) => link.ariaCurrent) + (key === "]" ? 1 : -1)];
  if (next) next.click();
  else tell(`No ${key === "]" ? "next" : "previous"} session in the list`);
});

if (document.getElementById("home")) {
  command("entry", ["j", "k"], (key) => {
    const links = [...document.querySelectorAll(".queued > a.title")];
    const at = links.findIndex((link) => link.parentElement.contains(document.activeElement));
    links[Math.max(0, at + (key === "j" ? 1 : -1))]?.focus();
  });
}

// A press on the backdrop closes a dialog. Safari lacks `closedby`, which would do this.
document.addEventListener("pointerdown", ({ target, clientX, clientY }) => {
  if (!target.matches("dialog")) return;
  const { left, right, top, bottom } = target.getBoundingClientRect();
  if (clientX < left || clientX > right || clientY < top || clientY > bottom) target.close();
});

const theme = document.getElementById("theme");
theme.value = document.documentElement.dataset.theme;
theme.addEventListener("change", () => {
  localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value));
});
