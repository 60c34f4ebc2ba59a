// Sends what the buttons ask for to the HTTP API, and shows the HTML that comes back.

const NO_ANSWER = "No answer. Check that the server is running. If the file has changed, choose it again.";
const token = new URLSearchParams(location.search).get("token");
const dialog = document.querySelector("dialog");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const tasks = new WeakMap();

// One request. It is sent again, with more settings, until its preview is accepted.
class Task {
  constructor(title, method, address, body) {
    Object.assign(this, { method, address, body, url: new URL(address, location) });
    this.card = document.querySelector("#task").content.firstElementChild.cloneNode(true);
    this.card.querySelector("h2").textContent = title;
    this.outcome = this.card.querySelector(".outcome");
    tasks.set(this.card, this);
    const list = document.querySelector("#tasks");
    if (list) {
      list.append(this.card);
      this.card.scrollIntoView({ block: "nearest" });
    } else {
      dialog.replaceChildren(this.card);
      dialog.showModal();
    }
    if (body?.size > Number(document.body.dataset.limit)) this.fail(document.body.dataset.tooLarge);
    else this.send();
  }

  send(changes = {}) {
    if (this.card.ariaBusy) return;
    const query = new URL(this.url).searchParams;
    for (const [name, value] of Object.entries(changes)) {
      query.delete(name);
      for (const one of [value ?? []].flat()) query.append(name, one);
    }
    const saving = !query.has("dry_run");
    const [bar, status] = this.card.querySelector(".busy").children;
    const working = () => {
      bar.removeAttribute("value");
      status.textContent = saving ? "Saving…" : "Checking…";
    };
    const request = new XMLHttpRequest(); // fetch cannot tell how far an upload is
    request.open(this.method, `${this.url.pathname}?${query}`);
    request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.setRequestHeader("Accept", "text/html");
    request.upload.onprogress = ({ loaded, total }) => {
      bar.value = loaded / total;
      status.textContent = "Sending…";
    };
    request.upload.onload = working;
    request.onloadend = async () => {
      if (saving && request.status) await refresh();
      this.card.ariaBusy = null;
      this.outcome.inert = false;
      if (request.status === 200 || request.status === 422) {
        this.url.search = query;
        this.outcome.innerHTML = request.responseText;
        this.outcome.querySelector("[data-commit]")?.focus({ preventScroll: true });
      } else {
        const page = new DOMParser().parseFromString(request.responseText, "text/html");
        this.fail(page.body.textContent || NO_ANSWER);
      }
    };
    working();
    this.card.ariaBusy = "true";
    this.outcome.inert = true;
    request.send(this.body);
  }

  // What was shown stays, so that a wrong setting can be put right.
  fail(message) {
    this.outcome.querySelector("[role=alert]")?.remove();
    const note = Object.assign(document.createElement("p"), { className: "verdict bad", role: "alert" });
    note.textContent = message;
    this.outcome.prepend(note);
    note.scrollIntoView({ block: "nearest" });
  }
}

function upload(path, files) {
  for (const file of files) new Task(file.name, "PUT", `${path}${encodeURIComponent(file.name)}?dry_run=true`, file);
}

// The edited cells, by reject and column.
function fixes() {
  const edited = {};
  for (const input of all("[data-column]")) {
    if (input.value === input.defaultValue.replace(/[\r\n]/g, "")) continue; // an input drops line breaks
    const { reject } = input.closest("[data-reject]").dataset;
    edited[reject] = { ...edited[reject], [JSON.parse(input.dataset.column)]: input.value };
  }
  return edited;
}

function update() {
  const count = Object.keys(fixes()).length;
  for (const bar of all(".save")) {
    bar.hidden = !count;
    bar.firstElementChild.textContent = `Load ${count} corrected ${count === 1 ? "row" : "rows"}`;
  }
  for (const time of all("time:empty")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

// Bring the lists up to date, and keep what was typed into rows that are still there.
async function refresh() {
  const text = await fetch(location.href).then((answer) => answer.text(), () => "");
  const page = new DOMParser().parseFromString(text, "text/html");
  const typed = fixes();
  for (const part of all("[data-live]", page)) document.getElementById(part.id).replaceWith(part);
  for (const input of all("[data-column]")) {
    const cells = typed[input.closest("[data-reject]").dataset.reject] ?? {};
    const column = JSON.parse(input.dataset.column);
    if (Object.hasOwn(cells, column)) input.value = cells[column];
  }
  update();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  const { dataset } = button;
  const task = tasks.get(button.closest(".task"));
  if ("post" in dataset) new Task(dataset.title, "POST", dataset.post);
  if ("answer" in dataset) task.send(JSON.parse(dataset.answer));
  if ("commit" in dataset) task.send({ dry_run: null });
  if ("restart" in dataset) {
    task.url = new URL(task.address, location);
    task.send();
  }
  if ("close" in dataset) {
    dialog.close();
    task.card.remove();
  }
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if ("settings" in form.dataset) {
    const settings = [...new FormData(form)].map(([name, value]) => [name, value || null]);
    const columns = all("select:not([name])", form).filter(({ value }) => value).map(({ value }) => JSON.parse(value));
    tasks.get(form.closest(".task")).send(Object.fromEntries([...settings, ...columns]));
  } else if (Object.keys(fixes()).length) {
    const body = new Blob([JSON.stringify(fixes())], { type: "application/json" });
    new Task("Your corrections", "PATCH", "/rejects/rows", body);
  }
});

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.upload) return;
  upload(target.dataset.upload, target.files);
  target.value = "";
});

document.addEventListener("input", ({ target }) => {
  // The button would load the file as it was last checked, and not as the form now says.
  const commit = target.closest("[data-settings]")?.closest(".task").querySelector("[data-commit]");
  if (commit) commit.disabled = true;
  update();
});

dialog.addEventListener("cancel", (event) => {
  if (dialog.querySelector("[aria-busy]")) event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  if (Object.keys(fixes()).length) event.preventDefault();
});

for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    const chooser = document.querySelector("[data-upload]");
    if (!chooser || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") upload(chooser.dataset.upload, event.dataTransfer.files);
  });
}

update();
