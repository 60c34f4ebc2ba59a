// One chart over time: stacked bars, or a line.
// The drawing stretches and its labels are HTML, so it fits any screen or sheet of paper without being drawn again.

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const entry of Object.entries(attributes)) node.setAttribute(...entry);
  return node;
}

// Round values that take in zero and all of these.
function ticksFor(values, whole) {
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values) || (low ? 0 : 1);
  const rough = Math.max((high - low) / 5, whole ? 1 : 0.01);
  const magnitude = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((times) => times * magnitude).find((size) => size >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function dateLabels(points) {
  const least = Math.ceil(points.length / (innerWidth < 640 ? 4 : 8));
  const every = [1, 2, 3, 4, 6, 12].find((step) => step >= least) ?? Math.ceil(least / 12) * 12;
  return points.flatMap((point, index) => {
    const at = (index + 0.5) / points.length;
    const style = { left: `${at * 100}%`, translate: at > 0.94 ? "-85%" : "-50%" };
    return index % every ? [] : element("span", { style }, point.label);
  });
}

// Each point has `label`, `values` (stacked), `lines` (its tooltip), and perhaps `earlier`, `partial` and `href`.
function chart(points, { title, tick, whole, asLine }) {
  const height = (point) => point.values.reduce((sum, value) => sum + value);
  const ticks = ticksFor([...points.map(height), ...points.map((point) => point.earlier ?? 0)], whole);
  const y = (value) => (100 * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0]);
  const through = (value) => points.flatMap((p, x) => (value(p) == null ? [] : `${x + 0.5} ${y(value(p))}`)).join("L");
  const svg = shape("svg", { viewBox: `0 0 ${points.length} 100`, preserveAspectRatio: "none", "aria-hidden": true });
  for (const at of ticks) {
    svg.append(shape("line", { class: at ? "grid" : "grid zero", x2: points.length, y1: y(at), y2: y(at) }));
  }
  if (asLine) {
    svg.append(shape("path", { class: "area", d: `M.5 ${y(0)}L${through(height)}V${y(0)}` }));
    svg.append(shape("path", { class: "line", d: `M${through(height)}` }));
  } else {
    const width = Math.min(0.72, points.length / 10);
    points.forEach((point, x) => {
      let base = 0;
      point.values.forEach((value, layer) => {
        const [top, bottom] = [y(base), y((base += value))].sort((a, b) => a - b);
        const look = `${value < 0 ? "loss" : layer ? "second" : "first"} ${point.partial ? "partial" : ""}`;
        svg.append(shape("rect", { class: look, x: x + (1 - width) / 2, width, y: top, height: bottom - top }));
      });
    });
  }
  const earlier = through((point) => point.earlier);
  if (earlier) svg.append(shape("path", { class: "earlier", d: `M${earlier}` }));
  const labels = ticks.map((value) => element("span", {}, tick(value)));
  return element(
    "div",
    { class: "chart" },
    element("div", { class: "ticks", "aria-hidden": true }, labels),
    explorable(svg, points, title),
    element("div", { class: "dates", "aria-hidden": true }, dateLabels(points)),
  );
}

// Reads out the point under the pointer, or the one that the arrow keys have reached.
function explorable(svg, points, title) {
  const cursor = svg.appendChild(shape("rect", { class: "cursor", height: 100 }));
  const tip = element("div", { class: "tip", role: "status" });
  const label = `${title}. The arrow keys read out each point.`;
  const plot = element("div", { class: "plot", tabindex: 0, role: "group", "aria-label": label }, svg, tip);
  let current = points.length - 1;

  function show(index) {
    current = Math.max(0, Math.min(index, points.length - 1));
    const width = Math.max(1, points.length / 400);
    cursor.setAttribute("x", current + (1 - width) / 2);
    cursor.setAttribute("width", width);
    tip.replaceChildren(...points[current].lines.map((line) => element("p", {}, line)));
    const x = ((current + 0.5) / points.length) * plot.clientWidth;
    const beside = x > plot.clientWidth / 2 ? x - tip.offsetWidth - 16 : x + 16;
    tip.style.left = `${Math.max(0, Math.min(beside, plot.clientWidth - tip.offsetWidth))}px`;
  }

  plot.onpointermove = plot.onpointerdown = (event) =>
    show(Math.floor(((event.clientX - plot.getBoundingClientRect().left) / plot.clientWidth) * points.length));
  const follow = () => points[current].href && location.assign(points[current].href);
  // A touch reads a point out, so only a mouse follows its link.
  plot.onpointerup = (event) => event.pointerType === "mouse" && event.button === 0 && follow();
  if (points[0].href) plot.classList.add("linked");
  plot.onfocus = () => show(current);
  plot.onkeydown = (event) => {
    if (event.key === "Enter") return follow();
    const index = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: points.length }[event.key];
    if (index != null) (event.preventDefault(), show(index));
  };
  plot.onblur = plot.onmouseleave = () => (tip.replaceChildren(), cursor.removeAttribute("width"));
  return plot;
}

function legend(entries) {
  const items = entries.map(([look, text]) => element("span", {}, element("i", { class: look }), text));
  return element("p", { class: "legend" }, items);
}

// A bar from one value to another, on a track that spans `range`.
function track(from, to, [low, high], look = to < from ? "loss" : "first") {
  const share = (value) => `${(100 * value) / (high - low || 1)}%`;
  const style = { left: share(Math.min(from, to) - low), width: share(Math.abs(to - from)) };
  return element("span", { class: "track" }, element("i", { class: look, style }));
}

const rangeOf = (values) => [Math.min(0, ...values), Math.max(0, ...values)];
