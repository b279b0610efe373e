// Keeps the list of sub-agents' failures, below the Failures filter's own blocks, as current as the sub-agents' pane.
import { oneAtATime, textAt } from "./commands.js";
import { localise } from "./times.js";
import { address } from "./transcript.js";
import { preservingScroll } from "./viewport.js";

const failures = document.getElementById("sub-agent-failures");
const state = () => document.querySelector("#agents [data-trouble]")?.dataset.trouble;
let drawnFor;

const refresh = oneAtATime(async () => {
  drawnFor = state();
  try {
    const html = await textAt(`${address}/sub-agent-failures`);
    preservingScroll(() => void (failures.innerHTML = html));
    localise();
  } catch {
    drawnFor = null;
  }
});

document.addEventListener("htmx:after:swap", () => state() !== drawnFor && refresh());
// The pane may have changed before this module loaded.
refresh();
