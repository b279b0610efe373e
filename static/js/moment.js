// Going back in time: the page as it was when a block appeared, and stepping from there.
import { command, tell } from "./commands.js";
import { onSelected } from "./selection.js";
import { address, list } from "./transcript.js";

const bar = document.getElementById("moment");
let stepping = Promise.resolve();

// In turn, so that a key that is held down misses no step.
function travel(choose) {
  stepping = stepping.then(async () => {
    const block = choose();
    if (!block) return;
    const to = `${address}?at=${block}`;
    if (!bar) return location.assign(to);
    await htmx.ajax("GET", to, { source: bar, target: bar, swap: "none" });
    list.dataset.at = bar.querySelector("[data-at]").dataset.at;
    if (list.dataset.at === block) history.replaceState(null, "", to);
    else tell("The viewer cannot be reached");
  });
}

export const goBack = (block) => travel(() => block);

onSelected("back", ["t"], (block) => goBack(block.id));
for (const [name, key] of [["earlier", ","], ["later", "."]]) {
  command(name, [key], () => {
    if (bar) travel(() => bar.querySelector(`[data-command=${name}]`).value);
    else tell("Select a block and press T to go back in time");
  });
}
