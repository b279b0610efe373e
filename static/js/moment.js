// Going back in time: the page as it was when a block appeared, and stepping from there.
import { attempt, command, tell } from "./commands.js";
import { swap } from "./requests.js";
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
    await attempt("That moment was not loaded", async () => {
      await swap("GET", to, bar, { swap: "none" });
      list.dataset.at = block;
      history.replaceState(null, "", to);
    });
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
