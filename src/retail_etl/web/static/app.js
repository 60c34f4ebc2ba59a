// Connects the page's controls to the drafts, the corrections and the dialog.

const cardOf = (element) => cards.get(element.closest(".task"));

function take(files, chooser) {
  if (!files.length) return;
  if (chooser.dataset.upload === "draft") Draft.of(files);
  else Action.ofFixes(files[0]);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { dataset } = button;
  if ("action" in dataset) Action.of(dataset);
  if ("forget" in dataset) new Action("Forget an answer", "DELETE", `/answers/${dataset.forget}`).save();
  if ("takeUp" in dataset) Draft.ofQuestion(dataset.title, dataset.takeUp);
  if ("change" in dataset) cardOf(button).change(JSON.parse(dataset.change));
  if ("answer" in dataset) cardOf(button).answer(dataset.answer);
  if ("save" in dataset) cardOf(button).save(dataset.save);
  if ("close" in dataset) cardOf(button).close();
  if ("discard" in dataset) {
    dropCorrections(Object.keys(corrections()));
    showCorrections();
  }
});

document.addEventListener("change", ({ target }) => {
  if ("upload" in target.dataset) {
    take([...target.files], target);
    target.value = "";
  } else if (target.closest("[data-files]")) {
    controlChanged(cardOf(target), target);
  } else if (target.form?.id === "choice") {
    target.form.action = `#${target.closest("section")?.id ?? ""}`;
    target.form.submit();
  }
});

document.addEventListener("input", ({ target }) => {
  target.setCustomValidity("");
  if ("cell" in target.dataset) noteCorrection(target);
});

// Enter in a draft's field checks that field, and never loads.
document.addEventListener("submit", (event) => {
  if (event.target.closest(".task")) event.preventDefault();
});

dialog.addEventListener("cancel", (event) => {
  if (dialog.querySelector("[aria-busy]")) event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  if ([...drafts].some(({ isArriving }) => isArriving)) event.preventDefault();
});

addEventListener("pagehide", () => {
  for (const { isArriving, address } of drafts) {
    if (isArriving) fetch(`${address}?token=${encodeURIComponent(TOKEN)}`, { method: "DELETE", keepalive: true });
  }
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    const chooser = document.querySelector("[data-upload]");
    if (!chooser || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") take([...event.dataTransfer.files], chooser);
  });
}

for (const [id, names] of JSON.parse(document.querySelector("#drafts")?.dataset.waiting ?? "[]")) {
  new Draft(titleOf(names), id).preview();
}
showCorrections();
showTimes();
