// What the page can do only under `serve`, where it can ask for other figures and for the orders behind them.

const SERVED = byId("tabs") != null;
const ASKED = new URLSearchParams(location.search);

function appAddress(path, query = {}) {
  const given = Object.entries({ ...query, token: ASKED.get("token") }).filter(([, value]) => value);
  return `${path}?${new URLSearchParams(given)}`;
}

// Null offline. `narrowed` may have a `figure`, a shorter `period`, or a `name` and what it is `by`.
function ordersAddress({ scope, period, source }, narrowed) {
  if (!SERVED) return null;
  const days = period.key === "all" ? "all" : period.span.join("..");
  return appAddress("/app/orders", { period: days, source, currency: scope.currency, into: DATA.into, ...narrowed });
}

const linked = (href, text) => (href ? element("a", { href, class: "behind", title: "See the orders" }, text) : text);

// The server builds the page anew, with one more `period` or converted `into` a currency.
function askServer(query, filters) {
  const page = appAddress(location.pathname, { period: ASKED.get("period"), into: DATA.into, ...query });
  location.assign(`${page}#${filters}`);
}

if (SERVED) {
  for (const link of document.querySelectorAll("a[data-run]")) link.href = appAddress(`/app/runs/${link.dataset.run}`);
  for (const hint of document.querySelectorAll(".offline")) hint.hidden = true;
}
