// The secret that deciding needs. It is kept in this origin's storage and sent in a header. A cookie would also go to
// every other port of this host, such as an agent's development server.

import { ownName, urlOf } from "./urls.js";

const KEY = ownName("key");
let offered = null;

export const secretHeader = (secret = offered ?? localStorage.getItem(KEY)) => (secret ? { Authorization: `Bearer ${secret}` } : {});

// Marks the page, for its style sheet. An unreachable viewer says nothing about the secret.
export async function checkPairing() {
  const headers = secretHeader();
  const status = headers.Authorization ? (await fetch(urlOf("/api/pairing"), { method: "PUT", headers }).catch(() => ({}))).status : 401;
  if (status) document.documentElement.dataset.paired = status === 204;
  return status === 204;
}

// The printed address ends in the key. A wrong one must not replace one that works.
async function takeKey() {
  const key = location.hash.match(/^#key=([\w%.~-]+)$/)?.[1];
  if (!key) return;
  history.replaceState(history.state, "", location.href.split("#")[0]);
  offered = decodeURIComponent(key);
  if (!localStorage.getItem(KEY)) localStorage.setItem(KEY, offered);
  if (await checkPairing()) localStorage.setItem(KEY, offered);
  offered = null;
  if (document.documentElement.dataset.paired === "false") checkPairing();
}

takeKey();
addEventListener("hashchange", takeKey);
addEventListener("storage", (event) => event.key === KEY && checkPairing());
document.addEventListener("htmx:config:request", ({ target, detail }) => {
  if (target.closest?.("[data-needs-secret]")) Object.assign(detail.ctx.request.headers, secretHeader());
});
