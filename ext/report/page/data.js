// Reads the data that the page holds.

/** @import { Kind, Packed, Report, State } from "./types" */

/** @param {string} id */
const embedded = (id) => document.getElementById(id)?.textContent ?? "";

/** @typedef {[name: string, width: 0 | 1 | 2 | 4 | 8, start: number, length: number][]} Layout */

/** @type {{ report: Report, calls: Packed["calls"], layout: Layout }} */
const { report: embeddedReport, calls: embeddedCalls, layout } = JSON.parse(embedded("data"));
export const report = embeddedReport;

/** @returns {Promise<Packed>} */
export async function unpack() {
  const text = atob(embedded("packed"));
  const compressed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) compressed[at] = text.charCodeAt(at);
  const buffer = await new Response(
    new Blob([compressed]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).arrayBuffer();

  const arrays = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: Float64Array };
  /** @type {any} */
  const packed = { numbers: {}, calls: embeddedCalls };
  for (const [name, width, start, length] of layout) {
    if (width === 0) packed[name] = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, start, length)));
    else packed.numbers[name] = new arrays[width](buffer, start, length);
  }
  return packed;
}

/**
 * The place of the chosen sample type among the report's.
 * @param {State} state
 */
export const columnOf = ({ type }) =>
  Math.max(
    0,
    report.kinds.findIndex((kind) => kind.type === type),
  );

/** @param {State} state @returns {Kind} */
export const kindOf = (state) => report.kinds[columnOf(state)] ?? { type: "", title: "", unit: "" };

/** @param {string} type */
export const hasType = (type) => report.kinds.some((kind) => kind.type === type);

/** @param {State} state */
export const requestOf = ({ request }) =>
  request && /^\d+$/.test(request) ? report.slowest.at(Number(request)) : undefined;

export const WALL_TIME = "wall-time";
