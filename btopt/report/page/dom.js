/** An element. Children that are strings stay text, and properties that start with "on" are handlers. */
function make(tag, attributes = {}, ...children) {
  const drawn = ["svg", "path", "text", "circle", "rect"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const find = (selector) => document.querySelector(selector);
const figure = (number, digits = 4) => String(+number.toPrecision(digits));
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const counted = (number) => number.toLocaleString("en");
const indices = (count) => Array.from({ length: count }, (_, index) => index);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const bar = (side, share) => make("i", { class: side, style: `width: ${100 * share}%` });
const picker = (labels) => make("select", {}, labels.map((label) => make("option", {}, String(label))));

/** A table with a heading. A cell is its content, or a `td`. */
function rows(heading, lines) {
  const cell = (tag) => (content) => (content?.matches?.("td, th") ? content : make(tag, {}, content));
  const line = (tag) => (cells) => make("tr", {}, cells.map(cell(tag)));
  return make("table", { class: "rows" }, heading && line("th")(heading), lines.map(line("td")));
}
const numeric = (text, tag = "td") => make(tag, { class: "number" }, text);
