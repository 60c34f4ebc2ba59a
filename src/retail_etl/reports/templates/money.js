// Exact arithmetic on money, which arrives as decimal text with up to six places.

function millionths(amount) {
  const [whole, places = ""] = String(amount ?? 0).split(".");
  return BigInt(whole + places.padEnd(6, "0"));
}

function asAmount(number) {
  const digits = String(number < 0n ? -number : number).padStart(7, "0");
  return `${number < 0n ? "-" : ""}${digits.slice(0, -6)}.${digits.slice(-6)}`.replace(/\.?0+$/, "");
}

// Null if none of them is known, as a cost may not be.
function sum(amounts) {
  const known = amounts.filter((amount) => amount != null);
  return known.length ? asAmount(known.reduce((total, amount) => total + millionths(amount), 0n)) : null;
}

const minus = (amount, ...others) => asAmount(millionths(amount) - millionths(sum(others)));

// To so many places, with a half going away from zero.
function divided(amount, by, places) {
  const unit = 10n ** BigInt(6 - places);
  const [number, step] = [millionths(amount), unit * BigInt(by)];
  return asAmount(((2n * number + (number < 0n ? -step : step)) / (2n * step)) * unit);
}

const MONEY = [
  ...["revenue", "gross", "discounts", "returns", "cancelled", "amount", "tax", "shipping"],
  ...["cost", "revenue_without_cost"],
];

// Converted money by the statement's rule, as in rounding.py: round each sum, then work out the gross.
function toMinorUnits(sums, places) {
  const row = { ...sums };
  for (const key of MONEY) if (row[key] != null) row[key] = divided(row[key], 1, places);
  if (row.gross != null) row.gross = sum([row.revenue, row.discounts, row.returns]);
  return row;
}

function withMargin(row) {
  return row.cost == null ? row : { ...row, margin: minus(row.revenue, row.revenue_without_cost, row.cost) };
}
