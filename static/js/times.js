// Times arrive in UTC and are shown in the reader's zone.

const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const day = { year: "numeric", month: "short", day: "numeric" };
const formats = {
  clock: new Intl.DateTimeFormat(undefined, clock),
  day: new Intl.DateTimeFormat(undefined, day),
  full: new Intl.DateTimeFormat(undefined, { ...day, ...clock }),
  ago: { format: ago },
};

export const timeOfDay = formats.clock.format;

function ago(time) {
  const minutes = Math.floor((Date.now() - time) / 60000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return minutes < 14 * 24 * 60 ? `${Math.floor(minutes / (24 * 60))} d` : formats.day.format(time);
}

// A morph puts the server's text back and takes the title away, so a missing title means work to do.
function localise(selector = "time:not([title])") {
  for (const element of document.querySelectorAll(selector)) {
    const time = new Date(element.dateTime);
    element.textContent = formats[element.dataset.form].format(time);
    element.title = formats.full.format(time);
  }
}

localise();
document.addEventListener("htmx:after:swap", () => localise());
setInterval(() => localise("time[data-form=ago]"), 20000);
