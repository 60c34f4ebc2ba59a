// One request in the dialog: first as a dry run and then, on the same state of the warehouse, for real.

const dialog = document.querySelector("dialog");

class Action extends Card {
  // `settles` are the rejects whose typed corrections are done with once it is saved.
  constructor(title, method, address, { body, settles = [] } = {}) {
    super(title);
    Object.assign(this, { method, url: new URL(address, location), body, settles });
    dialog.replaceChildren(this.element);
    if (!dialog.open) dialog.showModal();
  }

  // Typed corrections go `along` with a button's request, or their rows are `spared` by it.
  static of({ title, action, corrections: use }) {
    const url = new URL(action, location);
    const typed = Object.keys(corrections());
    if (use === "along" && typed.length) {
      const body = asJson(corrections());
      return new Action(title, "PATCH", `/rejects/rows${url.search}`, { body, settles: typed }).preview();
    }
    if (use === "spared") for (const reject of typed) url.searchParams.append("but", reject);
    return new Action(title, "POST", url, { settles: url.searchParams.getAll("reject_ids") }).preview();
  }

  static ofFixes(file) {
    const action = new Action(file.name, "PUT", `/rejects/fixes/${encodeURIComponent(file.name)}`, { body: file });
    if (isTooLarge(file)) action.warn(document.body.dataset.tooLarge);
    else action.preview();
  }

  send(more) {
    return send(this.method, `${this.url.pathname}?${new URLSearchParams([...this.url.searchParams, ...more])}`, this.body);
  }

  preview(notice = "") {
    this.enqueue("Checking…", async () => {
      if (this.show(await this.send([["dry_run", "true"]]))) this.warn(notice);
    });
  }

  answer(query) {
    if (this.unfinished) return;
    for (const [name, value] of new URLSearchParams(query)) this.url.searchParams.append(name, value);
    this.preview();
  }

  save(version) {
    if (this.unfinished) return;
    this.enqueue("Saving…", async () => {
      const request = await this.send(version === undefined ? [] : [["if_version", version]]);
      if (request.status === 200) dropCorrections(this.settles);
      await refreshLists();
      if (request.status === 409) this.preview(CHANGED);
      else this.show(request);
      for (const draft of drafts) draft.preview();
    });
  }

  close() {
    if (!this.unfinished) dialog.close();
  }
}
