// What was decided about the calls in the transcript. It is user data and no part of a block, so it is fetched.

import { oneAtATime, textAt } from "./commands.js";
import { address, list, order } from "./transcript.js";

let fetched = { labels: {} };

// In the form of the hits that marks.js draws.
export const decisions = () => Object.entries(fetched.labels).map(([block, decision]) => ({ dataset: { for: block, decision } }));

export const fetchDecisions = (then) =>
  oneAtATime(async () => {
    const version = document.getElementById("decisions")?.textContent.trim();
    if (!version || !list.firstElementChild) return;
    const [first, last] = [list.firstElementChild, list.lastElementChild].map(order);
    const state = [list.dataset.epoch, version, first, last].join();
    if (state === fetched.state) return;
    try {
      fetched = { state, ...JSON.parse(await textAt(`${address}/decisions?first=${first}&last=${last}`)) };
      then();
    } catch {
      // The next swap asks again.
    }
  });
