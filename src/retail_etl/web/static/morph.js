// Brings a part of the page up to date in place, so that the focus, the scrolling and open menus stay.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const isSame = (one, other) => one.nodeName === other.nodeName && (one.id ?? "") === (other.id ?? "");

function morph(shown, wanted) {
  let place = shown.firstChild;
  for (const child of [...wanted.childNodes]) {
    let match = place;
    while (child.id && match && !isSame(match, child)) match = match.nextSibling;
    if (!match || !isSame(match, child)) {
      shown.insertBefore(child, place);
      continue;
    }
    while (place !== match) place = removed(place);
    morphNode(match, child);
    place = match.nextSibling;
  }
  while (place) place = removed(place);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function morphNode(shown, wanted) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open") continue; // that is the reader's choice
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    else if (shown.getAttribute(name) !== wanted.getAttribute(name)) shown.setAttribute(name, wanted.getAttribute(name));
  }
  morph(shown, wanted);
}

const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

// After a change to the warehouse. The server has the lists, and this page only shows them.
async function refreshLists() {
  const answer = await fetch(location.href).catch(() => null);
  if (!answer?.ok) return;
  for (const part of all("[data-live]", parsed(await answer.text()))) {
    morph(document.getElementById(part.id), part);
  }
  showCorrections();
  showTimes();
}

function showTimes() {
  for (const time of all("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}
