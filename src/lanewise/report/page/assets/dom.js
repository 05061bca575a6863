// Building elements, and saying numbers. Strings only ever become text nodes or attribute values.

const data = JSON.parse(document.getElementById("data").textContent);
// Asked of the parser, so that the page holds no web address at all.
const SVG = new DOMParser().parseFromString("<svg>", "text/html").body.firstChild.namespaceURI;

/** `properties` may be left out. A function among them is a listener: { click() {...} }. */
function filled(element, classes, [properties, ...children]) {
  if (classes.length) element.setAttribute("class", classes.join(" ").trim());
  if (properties?.constructor !== Object) [properties, children] = [{}, [properties, ...children]];
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Children may be nested in arrays, and what is false, null or empty is skipped. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag || "div"), classes, rest);
}

function svg(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElementNS(SVG, tag), classes, rest);
}

const range = (count, start = 0) => Array.from({ length: count }, (_, at) => start + at);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const whole = (value) => Math.round(value).toLocaleString("en-US");
const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
const compact = (value) => value.toLocaleString("en-US", { notation: "compact" });
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
const duration = (us) => (us < 1000 ? `${figure(us)} us` : `${figure(us / 1000)} ms`);
const aside = (...children) => html("p.aside", children);

function bytes(count) {
  const unit = clamp(Math.floor(Math.log2(count) / 10), 0, 3);
  return `${figure(count / 1024 ** unit)} ${["B", "KiB", "MiB", "GiB"][unit]}`;
}

function button(text, click, classes = "") {
  return html(`button.${classes}`, { type: "button", click }, text);
}

/** What a section says in place of a figure. */
function absent(why) {
  return html(".card.stack", aside(why));
}

function unsimulated(kernel, otherwise) {
  const hint =
    "This kernel ran on a GPU, which shows only its time. To see inside it, " +
    "run it on the simulator, or add --explain with its name.";
  return absent(kernel.timeIs === "measured" && !kernel.profile ? hint : otherwise);
}

/** `colours` maps each label to a variable of the style sheet. */
function legend(colours) {
  const entry = ([label, colour]) =>
    html("span", html("i", { style: `background: var(--${colour})` }), label);
  return html(".legend", Object.entries(colours).map(entry));
}

function bars(values, limit, most, say) {
  return html(
    ".bars",
    Object.entries(values).map(([name, value]) => {
      const mark = name === limit ? "limit" : "";
      const width = `width: ${100 * Math.min(value / most, 1)}%`;
      return [
        html(`span.${mark}`, name),
        html(`.track.${mark}`, html("", { style: width })),
        html(`span.value.${mark}`, say(value)),
      ];
    }),
  );
}

function cells(columns, children, classes = "") {
  return html(`.cells.${classes}`, { style: `--columns: ${columns}` }, children);
}

/** A figure that is drawn in real pixels, so that its text stays readable at any width. */
function chart(draw) {
  const holder = html(".chart");
  let drawnWidth = 0;
  holder.redraw = () => {
    drawnWidth = holder.clientWidth;
    if (drawnWidth) fill(holder, draw(drawnWidth));
  };
  new ResizeObserver(() => {
    if (holder.clientWidth !== drawnWidth) requestAnimationFrame(holder.redraw);
  }).observe(holder);
  return holder;
}

function canvas(width, height, label, ...children) {
  const shape = { viewBox: `0 0 ${width} ${height}`, width: "100%", height };
  return svg("svg", { ...shape, role: "img", "aria-label": label }, children);
}

/** A listener that moves among `count` things laid out in rows of `columns`. */
function arrowKeys(current, count, columns, choose) {
  return (event) => {
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
    if (move === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    choose(clamp(current() + move, 0, count - 1));
  };
}

/** Scrolls a pane to one of its rows, and leaves the page where it is. */
function reveal(pane, row) {
  const top = row ? row.offsetTop - pane.scrollTop : 0;
  if (top < 0 || top > pane.clientHeight - 40)
    pane.scrollTop = row.offsetTop - pane.clientHeight / 3;
}
