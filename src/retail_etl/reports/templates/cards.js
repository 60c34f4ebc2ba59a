// The parts that the sections are made of.

function card(title, content, { note, wide, controls } = {}) {
  const heading = element("div", {}, element("h2", {}, title), note && element("small", {}, note));
  const head = element("div", { class: "head" }, heading, controls);
  return element("section", { class: wide ? "card wide" : "card", "aria-label": title }, head, content);
}

// A column has a `title` and a `value` for each row. With a `format` it holds numbers.
function table(columns, rows, { look, rest = [], atFirst } = {}) {
  const classes = (column) => `${column.format ? "number" : "text"} ${column.optional ? "optional" : ""}`;

  function line(row) {
    const cells = columns.map((column, index) => {
      const value = column.value(row) ?? "";
      const text = value === "" ? "" : (column.format ?? column.text ?? String)(value);
      const content = linked(column.link?.(row), text);
      const attributes = { class: classes(column), "data-value": value, style: column.style?.(row) };
      return element(index ? "td" : "th", { ...attributes, scope: index ? null : "row" }, content, column.below?.(row));
    });
    return element("tr", {}, cells);
  }

  const header = columns.map((column) =>
    element("th", { scope: "col", class: classes(column), "data-value": column.csv }, column.title),
  );
  const parts = [element("thead", {}, element("tr", {}, header)), element("tbody", {}, rows.map(line))];
  if (rest.length) parts.push(element("tfoot", { class: "muted" }, rest.map(line)));
  return element("div", { class: "scroll" }, element("table", { class: look, "data-rows": atFirst }, parts));
}

const countColumn = (title, key, more) => ({ title, value: (row) => row[key], format: count, ...more });

function moneyColumn(view, title, key, more) {
  const csv = view.scope.currency && `${title} (${view.scope.currency})`;
  return { title, csv, value: (row) => row[key], format: view.money, ...more };
}

// Names with their revenue and a bar, largest first. Nothing if the exports never gave such a name.
// `by` is the column that finds a row's orders.
function ranking(view, name, { title, heading, by, columns = [], after = [], atFirst = 6, ...options }) {
  const all = view.rows(name);
  if (all.every((row) => row.name === "(unknown)")) return null;
  const rows = all.filter((row) => !row.others);
  rows.sort((a, b) => b.revenue - a.revenue || b.units - a.units || a.name.localeCompare(b.name));
  const range = rangeOf(rows.map((row) => Math.abs(row.revenue)));
  const label = {
    title: heading,
    value: (row) => (row.others ? restName(row.others) : row.name),
    below: (row) =>
      !row.others && range[1] > 0 && track(0, Math.abs(row.revenue), range, row.revenue < 0 ? "loss" : "first"),
  };
  const rest = all.filter((row) => row.others);
  const link = (row) => by && !row.others && ordersAddress(view, { by, name: row.id ?? row.name });
  const revenue = moneyColumn(view, "Revenue", "revenue", { link });
  const content = table([label, ...columns, revenue, ...after], rows, { look: "ranked", rest, atFirst });
  // A run of months can only be added up for the names that the page holds in every month.
  const note = rest.length && view.period.months ? "Of the largest of all time. The others are summed." : null;
  return card(title, content, { note, ...options });
}

const restName = (others) => (others === true ? "All others, together" : `${count(others)} more, together`);

function choice(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    element("button", { id: `choose-${value}`, "aria-pressed": value === chosen, onclick: () => choose(value) }, text),
  );
  return buttons.length > 1 && element("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

// Rows of `dt` and `dd`, each with a bar: [name, text, from, to, look].
function bridge(steps, { totalLast, range = rangeOf(steps.flatMap(([, , from, to]) => [from, to])) }) {
  const lines = steps.map(([name, text, from, to, look], index) => {
    const parts = [element("dt", {}, name), element("dd", {}, text), element("dd", {}, track(from, to, range, look))];
    return element("div", { class: totalLast && index === steps.length - 1 ? "total" : null }, parts);
  });
  return element("dl", { class: "bridge" }, lines);
}
