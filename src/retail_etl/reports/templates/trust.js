// The parts of the trust line that follow the filters: what the view leaves out, and how fresh it is.

const STALE_DAYS = 7;

function signal(tone, title, ...notes) {
  const lines = notes.filter(Boolean).map((note) => element("small", {}, note));
  return element("p", { class: `signal ${tone}` }, element("span", {}, element("strong", {}, title), lines));
}

const scopesOf = (source) =>
  DATA.scopes.filter((one) => (source ? one.sources.length === 1 && one.sources[0] === source : !one.source));

// A bad row shows in every view that it may belong to: it may have no day, or a currency that has no view.
function leftOut({ scope, period, source }, state) {
  const elsewhere = scopesOf(source).filter((one) => one !== scope && !isConverted(scope));
  return rowsIn(DATA.tables.left_out[0]).filter(
    (row) =>
      row.state === state &&
      (!source || row.source === source) &&
      (row.day == null || isWithin(row.day, period.whole)) &&
      !elsewhere.some((one) => one.currency === row.currency && row.currency != null),
  );
}

const rowsOf = (rejects) => rejects.reduce((total, row) => total + row.rows, 0);
const rowsAre = (n) => `${plural(n, "row")} ${n === 1 ? "is" : "are"}`;

function moneyLeftOut(rejects) {
  const amounts = groupsOf(rejects, (row) => row.currency)
    .map((rows) => [rows[0].currency, sum(rows.map((row) => row.amount))])
    .filter(([, amount]) => Number(amount))
    .map(([currency, amount]) => moneyIn(currency)(amount));
  const undated = rowsOf(rejects.filter((row) => row.day == null));
  const words = amounts.length ? `${amounts.sort().join(" and ")} left out` : "Left out";
  return `${words} of these figures${undated ? `. ${rowsAre(undated)} without a date` : ""}`;
}

function quarantineSignal(view) {
  const waiting = leftOut(view, "open");
  if (waiting.length) return signal("warn", `${rowsAre(rowsOf(waiting))} in quarantine`, moneyLeftOut(waiting));
  const others = rowsOf(rowsIn(DATA.tables.left_out[0]).filter((row) => row.state === "open"));
  if (others) return signal("plain", "Nothing of this view is in quarantine", `${rowsAre(others)} waiting in others`);
  return signal("good", "Nothing is in quarantine", "No row is waiting for a fix");
}

function dismissedSignal(view) {
  const rows = leftOut(view, "dismissed");
  return rows.length > 0 && signal("warn", `${rowsAre(rowsOf(rows))} dismissed`, moneyLeftOut(rows));
}

// In a converted page, every other currency holds the money that has no rate.
function unratedSignal({ scope, period, source }) {
  if (!DATA.into) return null;
  if (!isConverted(scope)) return signal("warn", `This money has no rate to ${DATA.into}`, "It is shown as it is");
  const amounts = scopesOf(source)
    .filter((one) => one !== scope)
    .map((one) => [one.currency, revenueWithin(one, period.whole)])
    .filter(([, revenue]) => Number(revenue))
    .map(([currency, revenue]) => moneyIn(currency)(revenue));
  const note = "Left out of this total. Choose its currency to see it.";
  return amounts.length > 0 && signal("warn", `${amounts.join(" and ")} without a rate`, note);
}

function revenueWithin(scope, span) {
  const days = stored(scope, "trend", "all", "day").filter((row) => isWithin(row.start, span));
  return sum(days.map((row) => row.revenue));
}

function staleSources({ scope, period, source }) {
  const until = [period.whole[1], DATA.newest].sort()[0];
  return (source ? [source] : scope.sources)
    .map((name) => ({ name, newest: scopesOf(name).map((one) => one.newestSale).sort().at(-1) }))
    .filter(({ newest }) => addDays(newest, STALE_DAYS) < (source ? DATA.newest : until))
    .sort((a, b) => b.newest.localeCompare(a.newest) || a.name.localeCompare(b.name));
}

// `built` is the signal as the page came, of the whole warehouse.
function freshnessSignal(view, built) {
  const { newestSale } = view.scope;
  const dayName = (day) => fullDay.format(new Date(day));
  const time = element("time", { datetime: `${newestSale}T12:00` }, dayName(newestSale));
  const stale = staleSources(view);
  const named = stale.slice(0, 3).map(({ name, newest }) => `${name} ends on ${dayName(newest)}`);
  const more = stale.length > 3 ? `, and ${count(stale.length - 3)} more end earlier` : "";
  const warning = view.source ? `Other sources go on to ${dayName(DATA.newest)}` : named.join(", ") + more;
  const tone = stale.length || built.matches(".warn") ? "warn" : "plain";
  const ofTheWarehouse = [...built.querySelector("small").childNodes];
  return signal(tone, ["Orders up to ", withAge(time)], stale.length && warning, ofTheWarehouse);
}

function withAge(time) {
  const midnight = (moment) => new Date(moment).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(time.dateTime) - midnight(Date.now())) / DAY);
  const [length, unit] = days < -730 ? [365.25, "year"] : days < -61 ? [30.4, "month"] : [1, "day"];
  const ago = new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(Math.trunc(days / length), unit);
  time.append(" ", element("span", { class: "tight" }, `(${ago})`));
  return time;
}

document.querySelectorAll("time.age").forEach(withAge);
const BUILT_FRESHNESS = byId("freshness");

function trustSignals(view) {
  const freshness = freshnessSignal(view, BUILT_FRESHNESS.cloneNode(true));
  return [quarantineSignal(view), dismissedSignal(view), unratedSignal(view), freshness].filter(Boolean);
}
