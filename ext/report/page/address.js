// The page's one state, which is its address. A view draws the state and asks for another, and keeps none of its own.

/** @import { Content, State } from "./types" */
import { element } from "./dom.js";

/** @returns {State} */
function readAddress() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** @param {State} state */
export function addressOf({ view, ...rest }) {
  const pairs = Object.entries(rest).flatMap(([key, value]) => (value ? [[key, value]] : []));
  return `#${view ?? ""}${pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : ""}`;
}

let current = readAddress();
/**
 * Names the gesture that made the last step, such as typing, as long as more of it belongs to that step.
 * @type {string | undefined}
 */
let lastGesture;
/** @type {(state: State) => void} */
let listener = () => {};

export const currentState = () => current;

/** @param {(state: State) => void} draw */
export function onState(draw) {
  listener = draw;
  addEventListener("popstate", () => {
    [current, lastGesture] = [readAddress(), undefined];
    draw(current);
  });
}

/** @param {State} state @param {boolean} isNewStep */
function write(state, isNewStep) {
  const isSame = addressOf(state) === addressOf(current);
  current = state;
  if (!isSame) history[isNewStep ? "pushState" : "replaceState"](null, "", addressOf(state));
  listener(state);
}

/**
 * Takes a step that Back undoes.
 * @param {State} state
 * @param {string} [gesture]
 */
export function go(state, gesture) {
  const isNewStep = !gesture || gesture !== lastGesture;
  lastGesture = gesture;
  write(state, isNewStep);
}

/** @param {State} changes @param {string} [gesture] */
export const change = (changes, gesture) => go({ ...current, ...changes }, gesture);

/**
 * Completes the last step.
 * @param {State} changes
 */
export const amend = (changes) => write({ ...current, ...changes }, false);

/**
 * A link names the whole state, so nothing that was chosen earlier can spoil what it opens.
 * @param {State} state
 * @param {...Content} text
 */
export function link(state, ...text) {
  const node = element("a", { href: addressOf(state) }, text);
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(state);
  };
  return node;
}

/**
 * The labels that samples must have.
 * @param {State} state
 * @returns {[key: string, value: string][]}
 */
export function labelsOf(state) {
  return Object.entries(state).flatMap(([key, value]) =>
    key.startsWith("label:") && value ? [[key.slice(6), value]] : [],
  );
}

/**
 * The part of a state that chooses samples.
 * @param {State} state
 * @returns {State}
 */
export function selectionOf(state) {
  const { type, endpoint, scope, request } = state;
  return {
    type,
    endpoint,
    scope,
    request,
    ...Object.fromEntries(labelsOf(state).map(([key, value]) => [`label:${key}`, value])),
  };
}
