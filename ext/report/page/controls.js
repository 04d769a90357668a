// The fields of the toolbars. Each shows a part of the state, and changes it.

/** @import { State } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { change, currentState, labelsOf } from "./address.js";
import { WALL_TIME, kindOf, report, requestOf } from "./data.js";
import { button, element, fill } from "./dom.js";
import { requestTitle } from "./slowest.js";

/** @typedef {{ node: HTMLElement, show(state: State): void }} Control */

/** @param {string} title @param {string} value */
const option = (title, value) => element("option", { value }, title);

/**
 * Most wall time is that of idle threads, unless only requests count.
 * @param {string} type
 * @param {boolean} hasRequests
 * @returns {State}
 */
export const withType = (type, hasRequests) =>
  type === WALL_TIME && hasRequests ? { type, scope: "requests" } : { type };

/** @param {string} id @param {Stacks} stacks @returns {Control} */
export function typeControl(id, stacks) {
  const node = element(
    "select",
    { id, "aria-label": "Sample type" },
    report.kinds.map((kind) => option(kind.title, kind.type)),
  );
  node.onchange = () => change(withType(node.value, !currentState().scope && stacks.endpoints.length > 1));
  return { node, show: (state) => (node.value = kindOf(state).type) };
}

/**
 * @param {string} id
 * @param {string[]} names
 * @param {boolean} hasScopes
 * @returns {Control}
 */
export function endpointControl(id, names, hasScopes = true) {
  const isEndpoints = report.noun === "endpoint";
  const unknown = option("", "unknown");
  const node = element(
    "select",
    { id, "aria-label": report.noun },
    option("Everything", "all"),
    hasScopes && option(isEndpoints ? "All requests and jobs" : `With any ${report.noun}`, "requests"),
    names.map((name, at) => name && option(name, String(at))),
    hasScopes && option(isEndpoints ? "Outside requests" : `With no ${report.noun}`, "outside"),
  );
  node.onchange = () => {
    const endpoint = /^\d/.test(node.value) ? names[Number(node.value)] : undefined;
    change({ endpoint, scope: endpoint || !hasScopes ? undefined : node.value, request: undefined });
  };
  /** @param {State} state */
  function show(state) {
    const name = requestOf(state) ? undefined : state.endpoint;
    const isUnknown = name && !names.includes(name);
    if (isUnknown) node.append(fill(unknown, name));
    else unknown.remove();
    const scope = hasScopes && !requestOf(state) && ["requests", "outside"].find((scope) => scope === state.scope);
    node.value = isUnknown ? unknown.value : name ? String(names.indexOf(name)) : scope || "all";
    node.hidden = !names.some(Boolean) && !isUnknown;
  }
  return { node, show };
}

/**
 * The filters that links have set, each of which can be taken off.
 * @returns {Control}
 */
export function filterChips() {
  const node = element("span", { class: "chips" });
  /** @param {string} title @param {State} without */
  const chip = (title, without) =>
    button([title, element("b", null, " ×")], () => change(without), { title: "Remove this filter" });
  /** @param {State} state */
  function show(state) {
    const request = requestOf(state);
    const labels = labelsOf(state).map(([key, value]) => chip(`${key}: ${value}`, { [`label:${key}`]: undefined }));
    fill(node, request && chip(requestTitle(request), { request: undefined }), labels);
  }
  return { node, show };
}

/**
 * @param {string} id
 * @param {string} title
 * @param {(state: State) => boolean} isOn
 * @param {(isOn: boolean) => State} changes
 */
export function checkbox(id, title, isOn, changes) {
  const input = element("input", { id, type: "checkbox" });
  input.onchange = () => change(changes(input.checked));
  const node = element("label", null, input, ` ${title}`);
  return { node, show: (/** @type {State} */ state) => (input.checked = isOn(state)), toggle: () => input.click() };
}

/** @param {string} id @param {Stacks} stacks */
export const gemsControl = (id, stacks) =>
  checkbox(
    id,
    "Hide gems",
    (state) => stacks.hidesGems(state),
    (isOn) => ({ gems: isOn ? "hidden" : "shown" }),
  );

/**
 * All that is typed at a stretch is one step.
 * @param {string} id
 * @param {State} more What else it changes.
 */
export function searchControl(id, more = {}) {
  const node = element("input", {
    id,
    type: "search",
    placeholder: "Search methods and files  ( / )",
    "aria-label": "Search",
  });
  node.oninput = () => change({ search: node.value, ...more }, id);
  return { node, show: (/** @type {State} */ { search = "" }) => node.value === search || (node.value = search) };
}

/** @param {(Control | HTMLElement | false)[]} parts @returns {Control} */
export function toolbar(parts) {
  const controls = parts
    .filter((part) => part !== false)
    .map((part) => (part instanceof HTMLElement ? { node: part, show() {} } : part));
  const node = element(
    "div",
    { class: "toolbar" },
    controls.map((control) => control.node),
  );
  return { node, show: (state) => controls.forEach((control) => control.show(state)) };
}
