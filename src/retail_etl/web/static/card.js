// A card that sends requests, one after the other, and shows the HTML that comes back.

const TOKEN = new URLSearchParams(location.search).get("token");
const NO_ANSWER = "No answer came. Check that the server is running, and try again: nothing is counted twice.";
const cards = new WeakMap();

// Resolves to the finished request, whose status is 0 if no answer came. fetch cannot tell how far an upload is.
function send(method, address, body, onProgress) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open(method, address);
    request.setRequestHeader("Authorization", `Bearer ${TOKEN}`);
    request.setRequestHeader("Accept", "text/html");
    if (onProgress) request.upload.onprogress = ({ loaded }) => onProgress(loaded);
    request.onloadend = () => resolve(request);
    request.send(body);
  });
}

const asJson = (value) => new Blob([JSON.stringify(value)], { type: "application/json" });
const isResult = (request) => request.status === 200 || request.status === 422;
const whyNot = (request) => parsed(request.responseText).body.textContent.trim() || NO_ANSWER;
const isTooLarge = (file) => file.size > Number(document.body.dataset.limit);

class Card {
  constructor(title) {
    this.element = document.querySelector("#card").content.firstElementChild.cloneNode(true);
    this.element.querySelector("h2").textContent = title;
    this.outcome = this.element.querySelector(".outcome");
    this.alert = this.element.querySelector("[role=alert]");
    [this.bar, this.status] = this.element.querySelector(".busy").children;
    this.queue = Promise.resolve();
    this.unfinished = 0;
    cards.set(this.element, this);
  }

  // Runs the work once all earlier work is done.
  enqueue(status, work) {
    this.unfinished += 1;
    this.element.ariaBusy = "true";
    this.queue = this.queue
      .then(() => {
        this.bar.removeAttribute("value");
        this.status.textContent = status;
        return work();
      })
      .catch(reportError)
      .finally(() => {
        this.unfinished -= 1;
        if (this.unfinished) return;
        this.element.ariaBusy = null;
        this.status.textContent = "";
      });
  }

  // What was shown stays if the request has failed, so that it can be put right or tried again.
  show(request) {
    if (isResult(request)) morph(this.outcome, parsed(request.responseText).body);
    this.warn(isResult(request) ? "" : whyNot(request));
    return isResult(request);
  }

  warn(message) {
    this.alert.textContent = message;
    this.alert.hidden = !message;
  }
}
