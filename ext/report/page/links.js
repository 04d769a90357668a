// Links from one view into another.

/** @import { Line, State } from "./types" */
import { link } from "./address.js";
import { code, element } from "./dom.js";

/** @param {Line} line */
export const fileOf = ({ place }) => place.replace(/:\d+$/, "");

/**
 * The flame graph at a line.
 * @param {Omit<Line, "method">} line
 * @param {State} selection
 * @returns {State}
 */
export function inFlame({ place, in_gem: inGem }, selection) {
  return { ...selection, view: "flame", search: place, find: "1", gems: inGem ? "shown" : undefined };
}

/**
 * @param {string} method
 * @param {string | null} file
 * @param {State} selection
 * @returns {State}
 */
export const inMethods = (method, file, selection) => ({
  ...selection,
  view: "methods",
  method,
  file: file ?? undefined,
});

/**
 * The line leads to the flame graph, and its method to its callers and source.
 * @param {Line} line
 * @param {State} selection
 * @param {string} [more] What follows the method.
 */
export function lineLinks(line, selection, more) {
  const method = line.method && link(inMethods(line.method, fileOf(line), selection), line.method);
  return [line.place && link(inFlame(line, selection), code(line.place)), element("small", null, method, more)];
}
