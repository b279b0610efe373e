// A link to this page names no time zone, so the server used its own. If the reader's differs, ask again with that.

const address = new URL(location.href);
const serverOffset = Number(document.getElementById("usage-filter").dataset.offset);

if (!address.searchParams.get("zone") && serverOffset !== -new Date().getTimezoneOffset()) {
  address.searchParams.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  location.replace(address);
}
