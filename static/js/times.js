// Times in the browser's own zone.

const UNITS = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const anyYear = new Intl.DateTimeFormat(undefined, { year: "numeric", month: "short", day: "numeric", ...CLOCK });
const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

function span(seconds, most) {
  const first = UNITS.findIndex(([, length]) => seconds >= length);
  if (first < 0) return "0 s";
  const parts = UNITS.slice(first, first + most).map(([name, length]) => {
    const count = Math.floor(seconds / length);
    seconds -= count * length;
    return count ? `${count} ${name}` : "";
  });
  return parts.join(" ").trim();
}

function words(date, style) {
  const age = (Date.now() - date) / 1000;
  if (style === "elapsed") return span(age, 2);
  if (style === "ahead") return age < -1 ? `in ${span(-age, 2)}` : "any moment";
  if (style === "ago") return age < -60 ? `in ${span(-age, 1)}` : age < 60 ? "just now" : `${span(age, 1)} ago`;
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(date);
}

export function showTimes() {
  for (const time of document.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    const text = words(date, time.dataset.style);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= inFull.format(date);
  }
}
