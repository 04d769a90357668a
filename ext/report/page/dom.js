// Builds elements. Text from a profile reaches the page only through `fill` and the canvas, never as markup.

/** @import { Content } from "./types" */
import { printable } from "./format.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** @param {Content} content @returns {(Node | string)[]} */
function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (content == null || content === false || content === "") return [];
  return [content instanceof Node ? content : printable(content)];
}

/** @template {Element} T @param {T} node @param {...Content} children */
export function fill(node, ...children) {
  node.replaceChildren(...nodesOf(children));
  return node;
}

/** @template {Element} T @param {T} node @param {Attributes | null} attributes */
export function attributed(node, attributes) {
  for (const [name, value] of Object.entries(attributes ?? {}))
    if (value != null) node.setAttribute(name, String(value));
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes | null} attributes
 * @param {...Content} children
 */
export function element(tag, attributes, ...children) {
  return fill(attributed(document.createElement(tag), attributes), ...children);
}

/** @param {Content} title @param {() => void} action @param {Attributes} [attributes] */
export function button(title, action, attributes) {
  return Object.assign(element("button", { type: "button", ...attributes }, title), { onclick: action });
}

/** @param {...Content} text */
export const code = (...text) => element("code", null, text);

/** @param {...Content} text */
export const small = (...text) => element("small", null, text);

/** @param {...Content} text */
export const note = (...text) => element("p", { class: "note" }, text);

/**
 * Sentences that quote code in backticks. MySQL quotes its names in them too.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/(?<![^ ])`((?:[^`]|`\w+`)+)`(?=[ ,.;]|$)/).map((part, at) => (at % 2 ? code(part) : part));
}

/** @param {Content} title @param {Content} aside @param {...Content} body */
export function card(title, aside, ...body) {
  const remark = typeof aside === "string" ? element("span", { class: "legend" }, aside) : aside;
  return element(
    "section",
    { class: "card" },
    element("div", { class: "card-head" }, element("h2", null, title), remark),
    body,
  );
}

/** @param {([title: string, value: string] | false | null | undefined)[]} pairs */
export function figures(pairs) {
  const items = pairs.map(
    (pair) => pair && element("div", null, element("dt", null, pair[0]), element("dd", null, pair[1])),
  );
  return element("dl", { class: "figures" }, items);
}

/**
 * The value of one of the style sheet's variables.
 * @param {string} name
 */
export const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Calls the action for a key, unless the browser or a field has a use for it.
 * @param {HTMLElement} target
 * @param {Record<string, () => void>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (
      event.target !== target &&
      event.target instanceof Element &&
      event.target.matches("select, input[type=search]")
    )
      return;
    event.preventDefault();
    actions[event.key]();
  });
}
