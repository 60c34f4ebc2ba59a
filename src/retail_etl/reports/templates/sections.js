// Each section of a view. One that the data cannot support gives null.

const MOST_BARS = 100;
const MOST_POINTS = 2_000;
const capital = (word) => word[0].toUpperCase() + word.slice(1);

function change(now, before, lessIsBetter) {
  if (now == null || before == null) return null;
  const gain = now - before;
  const tone = !gain ? "plain" : gain > 0 === !lessIsBetter ? "good" : "bad";
  const size = before > 0 ? percent(Math.abs(gain / before)) : gain > 0 ? "up" : "down"; // no share of nothing
  const arrow = element("span", { role: "img", "aria-label": gain > 0 ? "up" : "down" }, gain > 0 ? "↑ " : "↓ ");
  return element("span", { class: `pill ${tone}` }, gain ? [before > 0 && arrow, size] : "no change");
}

function headline(view) {
  // All time has nothing before it, so its cards say how the last 30 days went.
  const recent = view.period.key === "all";
  const period = recent ? periodOf(view.scope, "30d") : view.period;
  const isCut = period.before && period.compared[1] !== period.span[1];
  const now = view.totalsOf(isCut ? DATA.compared + period.key : period.key);
  const before = view.totalsOf(DATA.before + period.key);
  const until = isCut ? ` up to ${shortDay.format(new Date(period.compared[1]))}` : "";
  const anyCustomers = view.totalsOf("all").customers > 0;
  const cards = [
    ["revenue", "Revenue", view.money, "after discounts and returns"],
    ["orders", "Orders", count, "with a sale"],
    ["customers", "Customers", count, anyCustomers ? "not counting guests" : "not named in the exports"],
    ["average_order_value", "Average order value", view.money, "after discounts"],
    ["returns", "Returns", view.money, "refunds included"],
  ].map(([key, title, format, meaning]) => {
    const text = (totals) =>
      totals[key] == null || (key === "customers" && !anyCustomers) ? "–" : format(totals[key]);
    const pill = period.before && text(now) !== "–" && change(now[key], before[key], key === "returns");
    const against = element("span", { class: "tight" }, recent ? "last 30 days" : `from ${text(before)}`);
    const aside = pill ? [pill, " ", against, until] : meaning;
    const figure = { revenue: "revenue", orders: "orders", average_order_value: "orders", returns: "returns" }[key];
    const shown = linked(figure && ordersAddress(view, { figure }), text(view.totals));
    const hint = pill && recent ? `${text(now)} in the last 30 days, against ${text(before)} in the 30 before` : null;
    return element(
      "div",
      { class: "card" },
      element("dt", {}, title),
      element("dd", { id: key, class: "figure", style: { "--length": text(view.totals).length } }, shown),
      element("dd", { class: "aside", title: hint }, aside),
    );
  });
  return element("dl", { class: "headline" }, cards);
}

// A period holds its own first and last point, which it may cut short. The others are those of all time.
function series(view, key, span, grain) {
  const byStart = (period) => new Map(view.rows("trend", period, grain).map((row) => [row.start, row]));
  const [own, usual] = [byStart(key), byStart("all")];
  return buckets(span, grain).map((bucket) => {
    const found = own.get(bucket.start) ?? (bucket.partial ? null : usual.get(bucket.start));
    return { revenue: "0", orders: 0, ...found, ...bucket };
  });
}

function notDrawn({ scope, period, money }, drawn) {
  const [first, last] = period.span;
  const parts = [
    first < drawn[0] && `${money(revenueWithin(scope, [first, addDays(drawn[0], -1)]))} dated years earlier`,
    drawn[1] < last && `${money(revenueWithin(scope, [addDays(drawn[1], 1), last]))} dated in the future`,
  ].filter(Boolean);
  return parts.length ? `Not drawn: ${parts.join(", and ")}` : null;
}

function trend(view, settings, set) {
  const { key, before, months } = view.period;
  const span = drawnSpan(view);
  const days = daysIn(span);
  if (days < 2) return null;
  const week = days > 14 && days <= 7 * MOST_POINTS && !months; // weeks cannot be had from whole months
  const fitting = { day: days <= MOST_POINTS, week, month: days > 62 };
  const grains = Object.keys(fitting).filter((grain) => fitting[grain]);
  const grain = fitting[settings.grain] ? settings.grain : days <= 92 ? "day" : days <= 200 && week ? "week" : "month";
  const measure = settings.measure ?? (Number(view.totals.gross) || Number(view.totals.revenue) ? "revenue" : "orders");
  const rows = series(view, key, span, grain);
  // Only days, and the months of a year, line up with those of the period before.
  const aligned = before && (grain === "day" || (grain === "month" && /^\d{4}$/.test(key)));
  const earlier = aligned ? series(view, DATA.before + key, before, grain) : [];
  const format = measure === "revenue" ? view.money : (n) => plural(n, "order");
  const points = rows.map((row, index) => ({
    label: grain === "month" || days > 366 ? monthName(row.start) : shortDay.format(new Date(row.start)),
    values: [Number(row[measure])],
    partial: row.partial,
    href: ordersAddress(view, { period: `${row.start}..${row.end}`, figure: measure }),
    earlier: earlier[index] && Number(earlier[index][measure]),
    lines: [row.name, `${view.money(row.revenue)} from ${plural(row.orders, "order")}`].concat(
      earlier[index] ? `${earlier[index].name}: ${format(earlier[index][measure])}` : [],
    ),
  }));
  const title = `${capital(measure)} by ${grain}`;
  const tick = measure === "revenue" ? moneyFormat([DATA.affixes[view.scope.currency ?? ""][0], ""], compact) : compact;
  const asLine = aligned || rows.length > MOST_BARS;
  const keys = [["first", spanName(span)]];
  if (aligned) keys.push(["earlier", spanName(before)]);
  if (!asLine && rows.some((row) => row.partial)) keys.push(["first partial", `Part of a ${grain}`]);
  const columns = [
    { title: capital(grain), value: (row) => row.start },
    countColumn("Orders", "orders"),
    moneyColumn(view, "Revenue", "revenue"),
  ];
  const numbers = table(columns, rows);
  const drawing = [chart(points, { title, tick, whole: measure === "orders", asLine }), legend(keys)];
  const controls = [
    choice("Measure", { revenue: "Revenue", orders: "Orders" }, measure, (measure) => set({ measure })),
    choice("Step", Object.fromEntries(grains.map((one) => [one, capital(one)])), grain, (grain) => set({ grain })),
  ];
  const section = card(title, [...drawing, numbers], { wide: true, controls, note: notDrawn(view, span) });
  numbers.hidden = true; // for its CSV
  numbers.firstChild.dataset.fixed = "";
  return section;
}

function grossToNet({ totals, money }) {
  const [gross, discounts, revenue] = [totals.gross, totals.discounts, totals.revenue].map(Number);
  if (!gross && !revenue) return null;
  const less = (amount) => money(amount > 0 ? `-${amount}` : Math.abs(amount));
  const steps = [
    ["Gross sales", money(totals.gross), 0, gross, "second"],
    ["Discounts", less(totals.discounts), gross, gross - discounts],
    ["Returns", less(totals.returns), gross - discounts, revenue],
    [revenue < 0 ? "Revenue, a net loss" : "Revenue", money(totals.revenue), 0, revenue],
  ];
  const cancelled =
    totals.cancelled > 0 &&
    element("small", {}, `Not counted: ${money(totals.cancelled)} of cancelled or failed sales.`);
  return card("Gross to net", [bridge(steps, { totalLast: true }), cancelled]);
}

function products(view) {
  const rows = view.rows("products");
  const known = (key) => rows.some((row) => row[key] && row[key] !== "(unknown)");
  const text = (title, key) => ({ title, value: (row) => row[key], optional: true });
  // Without a category, the id is what tells two products of one name apart. A derived id says nothing.
  const hasIds = rows.some((row) => row.id !== row.name && !/^P-[0-9a-f]{20}$/.test(row.id));
  const named = rows.filter((row) => !row.others);
  const repeats = new Set(named.map((row) => row.name)).size < named.length;
  const code = { ...text("Code", "id"), optional: !repeats };
  const columns = [
    ...((hasIds && !known("category")) || repeats ? [code] : []),
    ...(known("category") ? [text("Category", "category")] : []),
    countColumn("Units", "units"),
  ];
  return ranking(view, "products", {
    title: "Products",
    heading: "Product",
    by: "product_id",
    columns,
    after: hasCosts(view) ? marginColumns(view) : [],
    atFirst: ROWS_AT_FIRST,
    wide: true,
  });
}

const placesTitle = (place) => ({ country: "Countries", city: "Cities" })[place] ?? `${capital(place)}s`;

function breakdowns(view) {
  const { place, sources } = view.scope;
  const customers = view.totals.customers ? [countColumn("Customers", "customers")] : [];
  const orders = [countColumn("Orders", "orders")];
  return [
    sources.length > 1 && ranking(view, "sources", { title: "Sources", heading: "Source", by: "source", atFirst: 4 }),
    ranking(view, "categories", { title: "Categories", heading: "Category", by: "category", atFirst: 4 }),
    ranking(view, "segments", { title: "Segments", heading: "Segment", by: "segment", columns: customers, atFirst: 4 }),
    place && ranking(view, "places", { title: placesTitle(place), heading: capital(place), by: place }),
    ranking(view, "statuses", { title: "Statuses", heading: "Status", by: "status", columns: orders }),
    ranking(view, "top_customers", { title: "Top customers", heading: "Customer" }),
  ].filter(Boolean);
}

function loyalty(view) {
  const { customers, returning_customers: returning, new_customers: fresh, new_customers_back: back } = view.totals;
  if (!customers) return null;
  const step = (name, n, look) => [name, `${count(n)} (${percent(n / customers)})`, 0, n, look];
  const hasPast = view.period.span[0] > view.scope.firstSale;
  const steps = [
    ...(hasPast ? [step("Returning", returning, "first")] : []),
    step(hasPast ? "New, and ordered again" : "Ordered more than once", back, hasPast ? "second" : "first"),
    step(hasPast ? "New, and ordered once" : "Ordered once", fresh - back, "second"),
  ];
  const note = hasPast
    ? `${percent(returning / customers)} had ordered before this period`
    : `Of ${plural(customers, "customer")}`;
  return card("New and returning customers", bridge(steps, { range: [0, customers] }), { note });
}

function customersByMonth(view) {
  const byMonth = new Map(view.rows("customer_months").map((row) => [row.month, row]));
  const months = buckets(drawnSpan(view), "month");
  if (!view.totals.customers || months.length < 2 || view.period.key.endsWith("d")) return null;
  const points = months.map(({ start, name }) => {
    const { returning = 0, new: fresh = 0 } = byMonth.get(addMonths(start, 0)) ?? {};
    return {
      label: monthName(start),
      values: [returning, fresh],
      lines: [name, `${count(returning)} returning, ${count(fresh)} new`],
    };
  });
  const title = "Customers by month";
  const content = [
    chart(points, { title, tick: compact, whole: true }),
    legend([
      ["first", "Returning"],
      ["second", "New"],
    ]),
  ];
  return card(title, content, { wide: true });
}

// One row for each value of `key`, with the rows' values under their `column`.
function pivot(rows, key, column, value) {
  const lines = new Map(rows.map((row) => [row[key], { key: row[key], cells: new Map() }]));
  for (const row of rows) lines.get(row[key]).cells.set(column(row), value(row));
  return [...lines.values()].sort((a, b) => b.key.localeCompare(a.key));
}

const monthColumn = (title) => ({ title, value: (line) => line.key.slice(0, 7), text: monthName });

function monthByPlace(view) {
  const rows = view.rows("place_months");
  const lines = pivot(
    rows,
    "month",
    (row) => row.name,
    (row) => row.revenue,
  );
  const sizes = new Map(
    view
      .rows("places")
      .filter((row) => !row.others)
      .map((row) => [row.name, row.revenue]),
  );
  const names = [...new Set(rows.map((row) => row.name))];
  names.sort((a, b) => (a == null) - (b == null) || sizes.get(b) - sizes.get(a));
  if (!view.scope.place || lines.length < 2 || names.length < 2) return null;
  const most = rangeOf(rows.map((row) => row.revenue))[1] || 1;
  const columns = names.map((name) => {
    const value = (line) => line.cells.get(name) ?? "0";
    return moneyColumn(view, name ?? "All others", null, {
      value,
      style: (line) => ({ "--heat": Math.max(0, value(line) / most) }),
    });
  });
  return card(
    `Month by ${view.scope.place}`,
    table([monthColumn("Month"), ...columns], lines, { look: "heat", atFirst: 12 }),
    { note: "Revenue" },
  );
}

function cohorts(view) {
  const [first, last] = drawnSpan(view);
  const rows = view
    .rows("cohorts")
    .filter((row) => isWithin(row.cohort, [addMonths(first, 0), last]));
  const lines = pivot(
    rows,
    "cohort",
    (row) => monthsBetween(row.cohort, row.month),
    (row) => row.customers,
  );
  const age = (line) => monthsBetween(line.key, view.scope.newest);
  if (lines.length < 2) return null;
  const share = (line, later) => (later > age(line) ? null : (line.cells.get(later) ?? 0) / line.cells.get(0));
  const offsets = Array.from({ length: Math.min(age(lines.at(-1)), DATA.cohortMonths) }, (_, index) => index + 1);
  const most = Math.min(0.5, Math.max(0.2, ...lines.flatMap((line) => offsets.map((later) => share(line, later)))));
  const columns = offsets.map((later) => ({
    title: `+${later}`,
    csv: `Month ${later}`,
    value: (line) => share(line, later)?.toFixed(4),
    format: numberFormat({ style: "percent" }),
    style: (line) => ({ "--heat": Math.min(1, share(line, later) / most) }),
  }));
  const size = countColumn("Customers", null, { value: (line) => line.cells.get(0) });
  const note = "The share of each month's new customers who ordered again, so many months later";
  return card("Cohorts", table([monthColumn("First order"), size, ...columns], lines, { look: "heat", atFirst: 12 }), {
    note,
  });
}
