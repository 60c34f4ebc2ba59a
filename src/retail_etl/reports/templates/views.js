// A view is a scope (a currency, in all sources or one) in a period. Here its figures are looked up.

const byId = (id) => document.getElementById(id);
const NOTHING = { revenue: "0", gross: "0", discounts: "0", returns: "0", orders: 0, customers: 0 };
let DATA;

// The figures of a large page are deflated into one string, which a browser can only unpack in its own time.
function readData(then) {
  const found = JSON.parse(byId("data").textContent);
  if (typeof found !== "string") return then(found);
  const bytes = Uint8Array.from(atob(found), (letter) => letter.charCodeAt(0));
  new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json().then(then);
}

function rowsIn(part = {}) {
  const columns = Object.entries(part).filter(([, values]) => Array.isArray(values));
  const row = (_, index) => Object.fromEntries(columns.map(([column, values]) => [column, values[index]]));
  return columns.length ? columns[0][1].map(row) : [];
}

// Some tables are the same in every period.
function stored(scope, name, key, grain) {
  const matches = (one) => one.scope === scope.scope && (one.period ?? key) === key && one.grain === grain;
  return rowsIn(DATA.tables[name]?.find(matches));
}

function labelled(row) {
  if (row.label == null) return row;
  const { id, name, category } = DATA.tables.labels[0];
  return { ...row, id: id[row.label], name: name[row.label], category: category[row.label] };
}

const isConverted = (scope) => DATA.into != null && scope.currency === DATA.into;
const placesOf = (currency) => DATA.places[currency ?? ""];
const moneyIn = (currency) => moneyFormat(DATA.affixes[currency ?? ""], fixed(placesOf(currency)));
const periodOf = (scope, key) => scope.periods.find((period) => period.key === key);

// `source` is the chosen one. A scope of all sources also serves the only source that has its currency.
function viewOf(scope, period, source) {
  function rows(name, key = period.key, grain) {
    const found = period.months?.[key]
      ? addedUp(scope, name, period.months[key], grain)
      : stored(scope, name, key, grain);
    const rounded = (row) => (isConverted(scope) ? toMinorUnits(row, placesOf(scope.currency)) : row);
    return found.map(rounded).map(withMargin).map(labelled);
  }
  const totalsOf = (key) => rows("totals", key)[0] ?? NOTHING;
  return { scope, period, source, rows, totalsOf, totals: totalsOf(period.key), money: moneyIn(scope.currency) };
}

// One mistyped year must not stretch a chart over decades.
function drawnSpan({ scope, period }) {
  return period.key === "all" ? [scope.oldest, scope.newest] : period.span;
}
