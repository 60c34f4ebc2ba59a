// The filters, and the layout of the view that they choose.

const settings = {};
const MONTHS = "months"; // the choices of period that need two more
const DAYS = "days";
const CONVERT = "into ";

// A source need not have every currency, so the choice of currency follows it.
function chosenScope() {
  const scopes = scopesOf(byId("source")?.value);
  const named = (value) => scopes.find((one) => (one.currency ?? "") === value);
  const currency = byId("currency");
  for (const option of currency.options) option.disabled = !named(option.value) && !option.value.startsWith(CONVERT);
  if (!named(currency.value)) currency.value = scopes[0].currency ?? "";
  return named(currency.value);
}

function chosenPeriod(scope) {
  const key = byId("period").value;
  if (key === DAYS) return periodOf(scope, "all");
  if (key !== MONTHS) return periodOf(scope, key);
  return runOfMonths(scope, ...[byId("from").value, byId("to").value].sort());
}

function row(...cards) {
  const present = cards.filter(Boolean);
  return present.length ? element("div", { class: "row" }, present) : null;
}

// In rows, with two for the headings.
function heightOf(section) {
  const rows = section.querySelectorAll("tbody tr, dt").length;
  return 2 + rowsShown(rows, section.querySelector("table"));
}

// Sections come and go with the data, so the short ones fill the room beside the products.
function layout(view) {
  if (view.totals === NOTHING) {
    const hint = element("p", { class: "muted" }, "Choose another period, source or currency.");
    return [element("section", { class: "card empty" }, element("h2", {}, "No orders in this period"), hint)];
  }
  const overTime = trend(view, settings, (chosen) => (Object.assign(settings, chosen), redraw()));
  const [ranked, byMonth, bridged] = [products(view), customersByMonth(view), grossToNet(view)];
  const short = [!overTime && bridged, ...breakdowns(view), !byMonth && loyalty(view)].filter(Boolean);
  const beside = [];
  const spare = ranked?.querySelectorAll("tbody tr").length > ROWS_AT_FIRST ? 5 : 2; // more products can fill it
  let taken = 0;
  while (ranked && short.length && (!taken || taken + heightOf(short[0]) <= heightOf(ranked) + spare)) {
    taken += heightOf(short[0]);
    beside.push(short.shift());
  }
  if (ranked) ranked.querySelector("table").dataset.rows = Math.max(ROWS_AT_FIRST, taken - 2);
  return [
    overTime && row(overTime, bridged),
    row(ranked, beside.length && element("div", { class: "stack" }, beside)),
    ...(short.length === 4 ? [row(...short.slice(0, 2)), row(...short.slice(2))] : [row(...short)]),
    row(margins(view), marginByCategory(view)),
    row(taxes(view), customerGroups(view)),
    monthByPlace(view),
    byMonth && row(byMonth, loyalty(view)),
    cohorts(view),
  ].filter(Boolean);
}

function draw() {
  const scope = chosenScope();
  const view = viewOf(scope, chosenPeriod(scope), byId("source")?.value);
  const { before, key } = view.period;
  const shown = [byId("source"), byId("currency")].filter((select) => select?.options.length > 1 || DATA.into);
  const chosen = shown.filter(Boolean).map((select) => select.selectedOptions[0].text);
  const days = spanName(view.period.span) + (before ? `, against ${spanName(before)}` : "");
  const focused = document.activeElement.id;
  for (const part of document.querySelectorAll("[data-period]")) {
    part.hidden = part.dataset.period !== byId("period").value;
  }
  byId("subtitle").textContent = [days, ...chosen].join(" · ");
  byId("headline").replaceChildren(headline(view));
  byId("signals").replaceChildren(...trustSignals(view));
  byId("sections").replaceChildren(...layout(view));
  for (const table of byId("sections").querySelectorAll("table")) equip(table, ` ${[key, ...chosen].join(" ")}`);
  if (focused) byId(focused)?.focus();
  return view;
}

// The filters are kept in the address, so that a reload or a bookmark opens the same view.
function filtersAsText(changed = {}) {
  const { key } = chosenPeriod(chosenScope());
  const chosen = { period: key, source: byId("source")?.value, currency: byId("currency").value };
  const filters = { ...chosen, ...settings, ...changed };
  return new URLSearchParams(Object.entries(filters).filter(([, value]) => value != null));
}

function redraw() {
  draw();
  history.replaceState(null, "", `#${filtersAsText()}`);
}

function followAddress() {
  const wanted = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const choose = (id, value) => {
    const isOffered = [...(byId(id)?.options ?? [])].some((option) => option.value === value);
    if (isOffered) byId(id).value = value;
    return isOffered;
  };
  const [from, to] = (wanted.period ?? "").split("..");
  if (!choose("period", wanted.period) && choose("from", from) && choose("to", to)) choose("period", MONTHS);
  choose("source", wanted.source);
  choose("currency", wanted.currency);
  if (["revenue", "orders"].includes(wanted.measure)) settings.measure = wanted.measure;
  if (["day", "week", "month"].includes(wanted.grain)) settings.grain = wanted.grain;
  return draw();
}

function offerServersChoices() {
  byId("period").add(new Option("Any days…", DAYS), 1);
  for (const code of DATA.convertible) {
    if (code !== DATA.into) byId("currency").add(new Option(`All in ${code}`, CONVERT + code));
  }
  if (DATA.into) byId("currency").add(new Option("Each in its own", CONVERT));
  byId("show-days").onclick = () => {
    const inputs = [byId("first-day"), byId("last-day")];
    const period = inputs.map((input) => input.value).sort().join("..");
    if (inputs.every((input) => input.reportValidity())) askServer({ period }, filtersAsText({ period }));
  };
}

function filterChanged({ target }) {
  if (target.type === "date") return;
  if (target.id !== "currency" || !target.value.startsWith(CONVERT)) return redraw();
  const into = target.value.slice(CONVERT.length);
  askServer({ into }, filtersAsText({ currency: into || null }));
}

function start(data) {
  if (!(DATA = data)) return;
  if (SERVED) offerServersChoices();
  byId("currency").parentNode.hidden = byId("currency").options.length < 2;
  const bar = document.querySelector(".filters");
  bar.hidden = false;
  bar.onchange = filterChanged;
  onhashchange = followAddress;
  [byId("first-day").value, byId("last-day").value] = drawnSpan(followAddress());
}

// As a plain link, it would put its own fragment in the place of the filters.
byId("details")?.addEventListener("click", (event) => {
  event.preventDefault();
  byId("quality").focus({ preventScroll: true });
  byId("quality").scrollIntoView();
});
readData(start);
