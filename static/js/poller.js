// A worker, because a hidden tab holds no stream and its own timers are slowed to one a minute.

import { urlOf } from "./urls.js";

const EVERY_MS = 1000;

async function poll() {
  try {
    const response = await fetch(urlOf("/api/attention"), { signal: AbortSignal.timeout(10000) });
    if (response.ok) postMessage(await response.json());
  } catch {
    // The page's own indicator says that the viewer is away.
  }
  setTimeout(poll, EVERY_MS);
}

poll();
