// Costs by the values of labels, each with the line that most of it is at.

/** @import { Line, State } from "./types" */
/** @import { Costs, Stacks } from "./stacks.js" */
import { placeOf } from "./format.js";
import { OUTSIDE, outlineOf } from "./outline.js";

/**
 * @typedef {object} LabelRow
 * @property {string[]} values One for each of the keys, which is empty where the samples lack that label.
 * @property {State} filter Chooses its samples.
 * @property {number} context One that its samples have.
 * @property {number} value
 * @property {() => Line} line The application's if there is one, and else the stack's last.
 */

/**
 * @param {Stacks} stacks
 * @param {Costs} costs
 * @param {number[]} cells
 * @returns {Line}
 */
function costliestLine(stacks, costs, cells) {
  const [outline, { frames }] = [outlineOf(stacks, true), stacks];
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const cell of cells) {
    const frame = stacks.frame[outline.charged(stacks.cellNode[cell])];
    sums.set(frame, (sums.get(frame) ?? 0) + costs.ofCell(cell));
  }
  const [frame] = [...sums].reduce((best, other) => (other[1] > best[1] ? other : best));
  const file = stacks.files[frames.file[frame]];
  // The last frame of an operation is the hook that counts it.
  if (file.startsWith("datadog-profiling/")) return { place: OUTSIDE, method: "", in_gem: false };
  return {
    place: placeOf(file, frames.line[frame]),
    method: stacks.methods[frames.method[frame]].name,
    in_gem: !frames.isApp[frame],
  };
}

/**
 * The costliest first, as in `top --by label:KEY`. Samples without the first key are left out.
 * @param {Stacks} stacks
 * @param {Costs} costs
 * @param {string[]} keys
 * @param {(context: number) => boolean} takes
 * @returns {LabelRow[]}
 */
export function labelCosts(stacks, costs, keys, takes = () => true) {
  /** @type {Map<string, LabelRow & { cells: number[] }>} */
  const rows = new Map();
  const rowOfContext = Array.from(stacks.numbers.context_request, (_, context) => {
    if (!stacks.label(keys[0], context) || !takes(context)) return undefined;
    const values = keys.map((key) => stacks.label(key, context));
    const name = values.join("\0");
    if (!rows.has(name)) {
      const filter = Object.fromEntries(keys.map((key, at) => [`label:${key}`, values[at]]));
      /** @type {number[]} */
      const cells = [];
      rows.set(name, { values, filter, context, value: 0, cells, line: () => costliestLine(stacks, costs, cells) });
    }
    return rows.get(name);
  });
  stacks.cellContext.forEach((context, cell) => {
    const row = rowOfContext[context];
    if (!row || costs.ofCell(cell) === 0) return;
    row.value += costs.ofCell(cell);
    row.cells.push(cell);
  });
  return [...rows.values()].filter((row) => row.value > 0).sort((a, b) => b.value - a.value);
}
