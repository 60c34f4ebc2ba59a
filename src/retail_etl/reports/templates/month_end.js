// The sections for closing a month: margin, tax and customer groups.

const GROUPS = ["new", "returning", "loyal", "lapsing", "lapsed"];

const hasCosts = (view) => view.totalsOf("all").cost != null;

// Of the revenue whose cost is known.
function marginShare(row) {
  const revenue = row.revenue - row.revenue_without_cost;
  return row.margin != null && revenue > 0 ? (row.margin / revenue).toFixed(4) : null;
}

function marginColumns(view) {
  const uncosted = (row) => (Number(row.revenue_without_cost) ? row.revenue_without_cost : null);
  return [
    moneyColumn(view, "Margin", "margin"),
    { title: "Margin %", csv: "Margin share", value: marginShare, format: percent, optional: true },
    moneyColumn(view, "Revenue without a cost", null, { value: uncosted }),
  ];
}

function margins(view) {
  const { totals, money } = view;
  if (!hasCosts(view)) return null;
  if (totals.cost == null) return card("Margin", `No cost is known for the ${money(totals.revenue)} of this view.`);
  const [revenue, margin] = [Number(totals.revenue), Number(totals.margin)];
  const costed = revenue - totals.revenue_without_cost;
  const share = marginShare(totals);
  const steps = [
    ["Revenue", money(totals.revenue), 0, revenue, "second"],
    ["Revenue without a cost", money(minus(0, totals.revenue_without_cost)), revenue, costed, "second"],
    ["Cost of goods", money(minus(0, totals.cost)), costed, margin],
    ["Margin", money(totals.margin), 0, margin],
  ];
  const note = share && `${percent(share)} of the revenue whose cost is known`;
  return card("Margin", bridge(steps, { totalLast: true }), { note });
}

function marginByCategory(view) {
  const options = { title: "Margin by category", heading: "Category", by: "category", wide: true };
  return view.totals.cost != null && ranking(view, "categories", { ...options, after: marginColumns(view) });
}

function taxes(view) {
  const rows = view.rows("taxes").map((row) => ({ ...row, key: row.month }));
  const charged = ["tax", "shipping"].filter((key) => rows.some((row) => Number(row[key])));
  if (!charged.length) return null;
  const columns = ["revenue", ...charged].map((key) => moneyColumn(view, capital(key), key));
  const totals = charged.map((key) => `${view.money(view.totals[key])} of ${key}`);
  const note = `${totals.join(" and ")}, not part of revenue`;
  const content = table([monthColumn("Month"), ...columns], rows.reverse(), { atFirst: 12 });
  return card(capital(charged.join(" and ")), content, { note });
}

function customerGroups(view) {
  const rows = view.rows("customer_groups").sort((a, b) => GROUPS.indexOf(a.name) - GROUPS.indexOf(b.name));
  const columns = [
    { title: "Group", value: (row) => row.name, text: capital },
    countColumn("Customers", "customers"),
    moneyColumn(view, "Revenue", "revenue"),
  ];
  const note = `Of all time, as they stand on ${fullDay.format(new Date(DATA.newest))}`;
  return rows.length > 0 && card("Customer groups", table(columns, rows), { note });
}
