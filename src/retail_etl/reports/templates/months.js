// Runs of whole months. There are too many to compute beforehand, so they are added up from the single months.

const monthsBetween = (from, to) => (to.slice(0, 4) - from.slice(0, 4)) * 12 + (to.slice(5, 7) - from.slice(5, 7));
const daysIn = ([first, last]) => (Date.parse(last) - Date.parse(first)) / DAY + 1;
const isWithin = (day, [first, last]) => day >= first && day <= last;
const isMonth = (key) => /^\d{4}-\d\d$/.test(key);

// A period like those that the page holds. `months` has the spans that are to be added up, by key.
function runOfMonths(scope, from, to) {
  const key = `${from}..${to}`;
  const whole = [`${from}-01`, addDays(addMonths(to, 1), -1)];
  const earlier = [addMonths(from, -monthsBetween(from, to) - 1), addDays(whole[0], -1)];
  const isCovered = daysIn([scope.firstSale, earlier[1]]) / daysIn(earlier) >= DATA.coverage;
  // A part of a month cannot be had from whole ones, so an unfinished run is held against nothing.
  const before = isCovered && whole[1] <= scope.newestSale ? earlier : null;
  const span = isWithin(scope.newest, whole) ? [whole[0], periodOf(scope, scope.newest.slice(0, 7)).span[1]] : whole;
  return { key, whole, span, before, compared: span, months: { [key]: whole, [DATA.before + key]: before } };
}

function addedUp(scope, name, span, grain) {
  const months = scope.periods.filter(({ key, whole }) => isMonth(key) && isWithin(whole[0], span));
  const monthly = (table) => months.flatMap(({ key }) => stored(scope, table, key));
  const ofAllTime = () => stored(scope, name, "all");
  const visits = stored(scope, "visits").filter((row) => isWithin(row.month, span));
  if (name === "totals") return totalsOfRun(monthly(name), visits, span[0], placesOf(scope.currency));
  if (name === "trend") return months.flatMap(({ key }) => stored(scope, name, key, grain));
  if (name === "taxes" || name === "place_months") return ofAllTime().filter((row) => isWithin(row.month, span));
  if (!DATA.tables[`monthly ${name}`]) return ofAllTime().filter(() => name !== "top_customers");
  const counted = { segments: "customers", statuses: "orders" }[name];
  const isTrimmed = DATA.tables[`monthly ${name}`].some((part) => part.scope === scope.scope);
  return groupsOf(monthly(isTrimmed ? `monthly ${name}` : name), (row) => row.label ?? row.name).map((rows) => {
    const row = { ...rows[0], ...sumsOf(rows), others: rows[0].others && true };
    const own = visits.filter((one) => one.name === row.name);
    return counted && !row.others ? { ...row, [counted]: distinct(own, name, span[0]) } : row;
  });
}

function groupsOf(rows, keyOf) {
  const groups = new Map(rows.map((row) => [keyOf(row), []]));
  for (const row of rows) groups.get(keyOf(row)).push(row);
  return [...groups.values()];
}

function sumsOf(rows) {
  const keys = [...MONEY, "units"].filter((key) => key in rows[0]);
  return Object.fromEntries(keys.map((key) => [key, sum(rows.map((row) => row[key]))]));
}

const visitsIn = (rows) => rows.reduce((total, row) => total + row.visits, 0);

// An order or customer counts once: at the visit whose previous one lies before the run.
function distinct(visits, what, start) {
  return visitsIn(visits.filter((row) => row.what === what && (row.since == null || row.since < start)));
}

function totalsOfRun(months, visits, start, places) {
  if (!months.length) return [];
  const money = sumsOf(months);
  const [orders, customers] = [distinct(visits, "orders", start), distinct(visits, "segments", start)];
  const fresh = visitsIn(visits.filter((row) => row.what === "segments" && row.since == null));
  const counts = {
    orders,
    customers,
    new_customers: fresh,
    returning_customers: customers - fresh,
    new_customers_back: visitsIn(visits.filter((row) => row.what === "second" && row.since >= start)),
  };
  const average = orders ? divided(minus(money.gross, money.discounts), orders, places) : null;
  return [{ ...money, ...counts, average_order_value: average }];
}
