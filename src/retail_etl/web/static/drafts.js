// Files that wait on the server, with their preview. The server keeps what is said of them.

const CHANGED = "Something has changed since that preview, so nothing was saved. This is the new one.";
const drafts = new Set();

function titleOf(names) {
  return names.slice(0, 2).join(", ") + (names.length > 2 ? ` and ${names.length - 2} more` : "");
}

class Draft extends Card {
  constructor(title, id = crypto.getRandomValues(new Uint32Array(3)).join("-")) {
    super(title);
    this.address = `/drafts/${id}`;
    document.querySelector("#drafts").append(this.element);
  }

  static of(files) {
    const draft = new Draft(titleOf(files.map(({ name }) => name)));
    draft.element.scrollIntoView({ block: "nearest" });
    const large = files.find(isTooLarge);
    if (large) draft.warn(`${large.name}: ${document.body.dataset.tooLarge}`);
    else draft.start(() => draft.upload(files));
  }

  static ofQuestion(title, path) {
    const draft = new Draft(title);
    draft.element.scrollIntoView({ block: "center" });
    draft.start(() => send("PUT", `${draft.address}/${path}`));
  }

  // Files that have only partly arrived are not kept, since a load of them would lack the rest.
  start(fill) {
    this.isArriving = true;
    drafts.add(this);
    this.enqueue("Sending…", async () => {
      const request = await fill();
      this.isArriving = false;
      if (request.status === 204) return this.preview();
      drafts.delete(this);
      this.warn(whyNot(request));
      await send("DELETE", this.address);
    });
  }

  async upload(files) {
    const total = files.reduce((sum, { size }) => sum + size, 1);
    const names = new Set();
    let sent = 0;
    let request;
    for (const file of files) {
      let name = file.name;
      for (let copy = 1; names.has(name); copy += 1) name = file.name.replace(/(\.[^.]*)?$/, ` (${copy})$1`);
      names.add(name);
      const progress = (loaded) => (this.bar.value = (sent + loaded) / total);
      request = await send("PUT", `${this.address}/files/${encodeURIComponent(name)}`, file, progress);
      if (request.status !== 204) break;
      sent += file.size;
    }
    return request;
  }

  preview(notice = "") {
    drafts.add(this);
    this.enqueue("Checking…", async () => {
      if (drafts.has(this) && this.showPreview(await send("GET", this.address))) this.warn(notice);
    });
  }

  // `control` is the one that was changed, if any. It keeps the load back while its value is refused.
  change(change, control) {
    this.enqueue("Checking…", async () => {
      const request = await send("PATCH", this.address, asJson(change));
      if (!this.showPreview(request) && control?.matches("input")) control.setCustomValidity(whyNot(request));
    });
  }

  showPreview(request) {
    const controls = () => all("input, select", this.outcome);
    const isLast = this.unfinished === 1;
    const kept = new Map(controls().filter((one) => !isLast || isInUse(one)).map((one) => [one, one.value]));
    const isShown = this.show(request);
    for (const control of controls()) {
      const value = kept.get(control) ?? control.defaultValue;
      if (value === undefined) control.selectedIndex = [...control.options].findIndex((one) => one.defaultSelected);
      else if (control.value !== value) control.value = value;
    }
    return isShown;
  }

  save(number) {
    this.enqueue("Saving…", async () => {
      if (!drafts.has(this) || !this.outcome.querySelector("form").reportValidity()) return;
      const request = await send("POST", `${this.address}/load?preview=${number}`);
      if (request.status === 409) return this.preview(CHANGED);
      if (!this.show(request)) return;
      drafts.delete(this);
      for (const other of drafts) other.preview();
      await refreshLists();
    });
  }

  close() {
    drafts.delete(this);
    this.element.remove();
    this.enqueue("", () => send("DELETE", this.address));
  }
}

// Whether the reader is still at it, so that a preview must leave its value alone.
function isInUse(control) {
  if (control.matches("input")) return control === document.activeElement || control.validity.customError;
  const name = control.closest(".shop")?.querySelector("input");
  return Boolean(name) && !control.value && (!name.value || isInUse(name));
}

function controlChanged(draft, control) {
  const files = JSON.parse(control.closest("[data-files]").dataset.files);
  const value = control.value.trim() || null;
  if ("fieldOf" in control.dataset) {
    draft.change({ files, column: JSON.parse(control.dataset.fieldOf), field: value });
  } else if (control.name !== "source" || value) {
    control.closest(".shop")?.querySelector("input").setCustomValidity("");
    draft.change({ files, settings: { [control.name]: value } }, control);
  } else if (control.matches("select")) {
    control.closest(".shop").querySelector("input").focus();
  }
}
