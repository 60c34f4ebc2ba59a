// What has been typed into rejects, by reject and column. It lasts while this tab is open, on every page of the list.

const STORED_AS = `corrections ${TOKEN}`;
const corrections = () => JSON.parse(sessionStorage.getItem(STORED_AS)) ?? {};
const placeOf = (cell) => [cell.closest("[data-reject]").dataset.reject, JSON.parse(cell.dataset.cell)];

function noteCorrection(cell) {
  const [reject, column] = placeOf(cell);
  const typed = corrections();
  typed[reject] = { ...typed[reject], [column]: cell.value };
  if (cell.value === cell.defaultValue) delete typed[reject][column];
  if (!Object.keys(typed[reject]).length) delete typed[reject];
  sessionStorage.setItem(STORED_AS, JSON.stringify(typed));
  showCount();
  cell.scrollIntoView({ block: "nearest" }); // out from under the bar
}

function dropCorrections(rejects) {
  const kept = Object.entries(corrections()).filter(([reject]) => !rejects.includes(reject));
  sessionStorage.setItem(STORED_AS, JSON.stringify(Object.fromEntries(kept)));
}

function showCorrections() {
  const typed = corrections();
  for (const cell of all("[data-cell]")) {
    const [reject, column] = placeOf(cell);
    const value = Object.hasOwn(typed[reject] ?? {}, column) ? typed[reject][column] : cell.defaultValue;
    if (cell.value !== value) cell.value = value;
  }
  showCount();
}

function showCount() {
  const bar = document.querySelector("#corrections");
  if (!bar) return;
  const count = Object.keys(corrections()).length;
  bar.hidden = !count;
  bar.firstElementChild.textContent = `Check ${count} corrected ${count === 1 ? "row" : "rows"}`;
}
