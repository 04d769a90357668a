"use strict";
// What every view uses. Text from a profile reaches the page only through `element` and the canvas, never as markup.

const { report, flame: flameData } = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const NS = "nanoseconds";

// Characters that would hide or reorder the text around them are spelled out.
function printable(text) {
  const spell = (character) => "\\u" + character.charCodeAt(0).toString(16).padStart(4, "0");
  return String(text).replace(/[\u0000-\u001f\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, spell);
}

function element(tag, properties, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  const present = children.flat().filter((child) => child != null && child !== false && child !== "");
  node.replaceChildren(...present.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

function count(value) {
  return value.toLocaleString("en-US", { maximumFractionDigits: Math.abs(value) < 100 ? 1 : 0 });
}

function amount(value, unit) {
  const steps = {
    [NS]: [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]],
    bytes: [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]],
  };
  if (value === 0) return "0";
  if (!Object.hasOwn(steps, unit)) {
    if (unit !== "count" && unit !== "") return `${count(value)} ${unit}`;
    return value < 1e6 ? count(value) : value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
  }
  const [size, name] = steps[unit].find(([size]) => Math.abs(value) >= size) ?? steps[unit][3];
  const scaled = value / size;
  return `${Math.abs(scaled) >= 99.95 || size === 1 ? count(Math.round(scaled)) : scaled.toPrecision(3)} ${name}`;
}

const time = (ns) => amount(ns, NS);
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
const ratio = (before, after) => (before ? (after >= before ? "+" : "") + percent(after - before, before) : "new");
const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
const clock = (ms) => new Date(ms).toISOString().slice(11, 23);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const link = (action, text) => element("button", { type: "button", class: "link", onclick: action }, text);

function legend(entries) {
  const entry = ([colour, title]) => element("span", null, element("i", { style: `background:${colour}` }), title);
  return entries.map(entry);
}

function card(title, aside, ...body) {
  const head = element("div", { class: "card-head" }, element("h2", null, title), aside);
  return element("section", { class: "card" }, head, ...body);
}

// Each column is its title, its class and a function from a row to the cell. Rows past `shown` wait behind a button.
function table(columns, rows, shown) {
  const used = columns.filter(Boolean);
  const cell = (row, [, kind, content]) => {
    const node = element("td", { class: kind }, content(row));
    if (!kind) node.title = [...node.childNodes].map((child) => child.textContent).join("\n");
    return node;
  };
  const lines = rows.map((row, at) => element("tr", { hidden: at < shown ? null : "" }, used.map((column) => cell(row, column))));
  const titles = used.map(([title, kind]) => element("th", { class: kind, scope: "col" }, title));
  const more = link(() => {
    const opening = lines[shown].hidden;
    lines.slice(shown).forEach((line) => (line.hidden = !opening));
    fill(more, opening ? "Show fewer" : `Show ${rows.length - shown} more`);
  }, `Show ${rows.length - shown} more`);
  more.classList.add("more");
  const head = element("thead", null, element("tr", null, titles));
  return [element("table", null, head, element("tbody", null, lines)), rows.length > shown && more];
}

// A canvas that covers only the visible part of a scrolling box, so that its content may be of any height.
class Surface {
  constructor(box, draw) {
    this.box = box;
    this.canvas = box.querySelector("canvas");
    box.addEventListener("scroll", draw);
    new ResizeObserver(draw).observe(box);
    document.addEventListener("themechange", draw);
  }

  get isVisible() {
    return this.box.clientWidth > 0;
  }

  // Returns a cleared context in the coordinates of the content.
  begin(contentHeight) {
    const { box, canvas } = this;
    canvas.parentNode.style.height = `${contentHeight}px`;
    const [width, height, scale] = [box.clientWidth, box.clientHeight, devicePixelRatio];
    Object.assign(canvas, { width: width * scale, height: height * scale });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = canvas.getContext("2d");
    context.setTransform(scale, 0, 0, scale, 0, -box.scrollTop * scale);
    context.font = `12px ${style("sans")}`;
    context.textBaseline = "middle";
    return context;
  }

  point(event) {
    const corner = this.canvas.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top + this.box.scrollTop];
  }

  reveal(top, bottom) {
    this.box.scrollTop = clamp(this.box.scrollTop, bottom - this.box.clientHeight, top);
  }
}

// Draws as much of a text as fits.
function drawText(context, text, x, y, width) {
  let shown = printable(text);
  const full = context.measureText(shown).width;
  if (full > width) {
    const length = Math.floor((shown.length * width) / full) - 2;
    if (length < 2) return;
    shown = `${shown.slice(0, length)}…`;
  }
  context.fillText(shown, x, y, width);
}

// Calls the action for a key, unless the browser has a use for the combination.
function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (event.target !== target && event.target.matches("select, input[type=search]")) return;
    event.preventDefault();
    actions[event.key](event);
  });
}
