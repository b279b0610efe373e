// Times arrive in UTC and are shown in the reader's zone.

const FORTNIGHT_MS = 14 * 86400 * 1000;
const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const day = { year: "numeric", month: "short", day: "numeric" };
const formats = {
  clock: new Intl.DateTimeFormat(undefined, clock),
  day: new Intl.DateTimeFormat(undefined, day),
  full: new Intl.DateTimeFormat(undefined, { ...day, ...clock }),
  ago: { format: (time) => (Date.now() - time < 60000 ? "now" : Date.now() - time < FORTNIGHT_MS ? age(time) : formats.day.format(time)) },
  moment: { format: (time) => (formats.earlier.format(time) ? formats.dated : formats.clock).format(time) },
  earlier: { format: (time) => (formats.day.format(time) === formats.day.format(Date.now()) ? "" : formats.day.format(time)) },
  for: { format: age },
  since: { format: (time) => (Date.now() - time < FORTNIGHT_MS ? `for ${age(time)}` : `since ${formats.day.format(time)}`) },
  past: { format: (time) => (Date.now() - time < FORTNIGHT_MS ? `${age(time)} ago` : `on ${formats.day.format(time)}`) },
  dated: new Intl.DateTimeFormat(undefined, { ...day, ...clock, second: undefined }),
};

export const timeOfDay = formats.clock.format;
export const dated = formats.full.format;

function age(time) {
  const seconds = Math.max(0, (Date.now() - time) / 1000);
  const [unit, size] = Object.entries({ d: 86400, h: 3600, min: 60 }).find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// A morph puts the server's text back and takes the title away, so a missing title means work to do.
export function localise(selector = "time:not([title])") {
  for (const element of document.querySelectorAll(selector)) {
    const time = new Date(element.dateTime);
    const text = formats[element.dataset.form].format(time);
    if (element.textContent !== text) element.textContent = text;
    element.toggleAttribute("title", true);
  }
}

localise();
document.addEventListener("pointerover", ({ target }) => {
  if (target.matches("time")) target.title = formats.full.format(new Date(target.dateTime));
});
document.addEventListener("htmx:after:swap", () => localise());
setInterval(() => document.hidden || localise("time:is([data-form=ago], [data-form=earlier], [data-form=for], [data-form=since], [data-form=past])"), 1000);
// A date in a filter is a day of the reader's.
for (const field of document.querySelectorAll("input[name=zone]")) field.value = formats.day.resolvedOptions().timeZone;
