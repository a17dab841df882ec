// What the parts of the page share. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const largest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const count = (number, word) => `${number} ${word}${number === 1 ? "" : "s"}`;
const percent = (part, whole) => `${whole > 0 ? (100 * part) / whole : 0}%`;

// As in make("td.number", "12"). A child is an element, a string, or a list of those.
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  fill(element, children);
  return element;
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(child);
}

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit < units.length - 1; unit++) value /= 1000;
  return `${value < 1 ? Number(value.toFixed(2)) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const timeText = (us) => (us === undefined ? "" : scaled(us, ["µs", "ms", "s"]));
const bytesText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB"]);
const shapesText = (shapes) => shapes.map((dims) => dims.join("×") || "scalar").join(", ");
const kernelText = (candidate) => `${candidate.engine}/${candidate.kernel}`;
const swatch = (hue) => make(`span.swatch.${hue}`);

// Lets a long name wrap after its slashes.
const breakable = (text) => text.split(/(?<=\/)/).map((part) => [part, make("wbr")]);

function ratioOf(predicted, measured) {
  return predicted > 0 && measured !== undefined ? measured / predicted : undefined;
}

function ratioText(ratio) {
  return ratio === undefined ? "" : `${ratio.toFixed(ratio < 10 ? 2 : 0)}×`;
}

function meter(kind, value, most) {
  const bar = make(`div.meter.${kind}`);
  bar.style.width = percent(value ?? 0, most);
  bar.classList.toggle("off-scale", value > most);
  return bar;
}

// Marks the elements within `scope` that stand for a step, and gives them.
function markChosen(scope, index) {
  for (const element of scope.querySelectorAll(".chosen")) element.classList.remove("chosen");
  const marked = scope.querySelectorAll(`[data-step="${index}"]`);
  for (const element of marked) element.classList.add("chosen");
  return marked;
}
