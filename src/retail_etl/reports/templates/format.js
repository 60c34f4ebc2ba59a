"use strict";
// Numbers and days in words. Money arrives as exact decimal text, which Intl rounds without passing through a float.

const DAY = 86_400_000;
const numberFormat = (options) => new Intl.NumberFormat("en-US", options).format;
const dateFormat = (options) => new Intl.DateTimeFormat("en-US", { timeZone: "UTC", ...options });

const count = numberFormat({ maximumFractionDigits: 3 });
const compact = numberFormat({ notation: "compact", maximumFractionDigits: 2 });
const percent = numberFormat({ style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 1 });
const fixed = (places) => numberFormat({ minimumFractionDigits: places, maximumFractionDigits: places });
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

function moneyFormat([before, after], digits) {
  return (amount) => `${amount < 0 ? "−" : ""}${before}${digits(String(amount).replace("-", ""))}${after}`;
}

const fullDay = dateFormat({ day: "numeric", month: "short", year: "numeric" });
const shortDay = dateFormat({ day: "numeric", month: "short" });
const monthOfYear = dateFormat({ month: "short", year: "numeric" });
const spanName = ([first, last]) => fullDay.formatRange(new Date(first), new Date(last));
const monthName = (day) => monthOfYear.format(new Date(day));

const isoDay = (time) => new Date(time).toISOString().slice(0, 10);
const addDays = (day, days) => isoDay(Date.parse(day) + days * DAY);
const addMonths = (day, months) => isoDay(Date.UTC(day.slice(0, 4), day.slice(5, 7) - 1 + months));

// The days, weeks or months of a span. Weeks begin on Monday, and those at the ends may be cut short.
function buckets([first, last], grain) {
  const next = {
    day: (day) => addDays(day, 1),
    week: (day) => addDays(day, 7 - ((new Date(day).getUTCDay() + 6) % 7)),
    month: (day) => addMonths(day, 1),
  }[grain];
  const found = [];
  for (let start = first; start <= last; start = next(start)) {
    const end = [addDays(next(start), -1), last].sort()[0];
    const partial = next(addDays(start, -1)) !== start || next(start) !== addDays(end, 1);
    const name = grain === "month" && !partial ? monthName(start) : spanName([start, end]);
    found.push({ start, end, partial, name });
  }
  return found;
}
