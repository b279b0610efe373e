// The command that resumes a session. The server guesses the shell, and the reader can choose another.

import { command, copy, tell } from "./commands.js";

const heading = () => document.querySelector("#head [data-shell]");
const choice = document.querySelector("#resume-shell select");
// Someone with sessions on Windows and elsewhere uses a different shell for each.
const key = () => `shell ${heading().dataset.system}`;

function refresh() {
  document.getElementById("resume-item").hidden = choice.parentElement.hidden = !heading();
  if (heading()) choice.value = localStorage.getItem(key()) ?? heading().dataset.shell;
}

document.getElementById("menu").addEventListener("beforetoggle", refresh);
choice.addEventListener("change", () => localStorage.setItem(key(), choice.value));

command("resume", ["R"], () => {
  if (!heading()) return tell("This session cannot be resumed by a command");
  refresh();
  const line = heading().getAttribute(`data-resume-${choice.value}`);
  const shell = choice.selectedOptions[0].label;
  const { machine } = heading().dataset;
  if (line) copy(`the command for ${shell}${machine && `, to run on ${machine}`}`, line);
  else tell(`${shell} cannot quote this folder's name. Choose another shell in the menu.`);
});
