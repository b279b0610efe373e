// Behind a proxy, the viewer may be under a path prefix. The server adds it to each link, image and form. Scripts add
// it here, to a path that they wrote or read from JSON or a data attribute.

// This file is at PREFIX/static/BUILD/js/.
const root = new URL("../../..", import.meta.url);
const prefix = root.pathname.slice(0, -1);

// A whole URL, such as a link's `href` property, stays as it is.
export const urlOf = (address) => (String(address).startsWith("/") ? root.origin + prefix + address : address);

// Viewers under different prefixes share the origin's storage and locks, so each needs its own names there.
export const ownName = (name) => name + prefix;
