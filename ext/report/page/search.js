// Finds the frames that a text names. Its share is that of whole stacks, as with `top --focus`, whatever is hidden.

/** @import { Method } from "./types" */
/** @import { Stacks } from "./stacks.js" */
/** @import { Box, Tree } from "./tree.js" */
import { OUTSIDE, outlineOf } from "./outline.js";

/** The names that `top` and `diff` give to all of the application, and to Ruby's system libraries. */
const [APP_GROUP, SYSTEM_GROUP] = ["(app)", "(system)"];

/**
 * A test for a method at a line, by a part of its name or file. `shop.rb:12` is not line 120.
 * @param {string} text
 * @returns {(method: Method, line?: number) => boolean}
 */
export function matcherOf(text) {
  const wanted = text.trim().toLowerCase();
  const [, path, number] = wanted.match(/^(.*):(\d+)$/) ?? [];
  if (wanted === APP_GROUP) return ({ kind }) => kind === "app";
  if (wanted === SYSTEM_GROUP) return ({ gem }) => gem === SYSTEM_GROUP;
  return ({ name, file }, line) => {
    if (name.toLowerCase().includes(wanted) || file.toLowerCase().includes(wanted)) return true;
    return (
      number !== undefined &&
      (line === undefined || line === Number(number)) &&
      file !== "" &&
      file.toLowerCase().endsWith(path)
    );
  };
}

/**
 * For each stored node, the nearest match at it or above it, or 0.
 * @param {Stacks} stacks
 * @param {string} text
 */
function nearestMatches({ frames, frame, methods, size, parent }, text) {
  const matches = matcherOf(text);
  const isMatch = Uint8Array.from(frames.method, (method, at) => Number(matches(methods[method], frames.line[at])));
  const nearest = new Int32Array(size);
  for (let node = 1; node < size; node++) nearest[node] = isMatch[frame[node]] ? node : nearest[parent[node]];
  return nearest;
}

/**
 * The same for the stacks that have no frame of the application.
 * @param {Stacks} stacks
 */
function outsideMatches(stacks) {
  const { key, outside } = outlineOf(stacks, true);
  return key.map((own, node) => (own === outside ? node : 0));
}

export class Search {
  /**
   * @param {Tree} tree
   * @param {string} text
   * @param {Search} [last] Its matches are used again if its text is the same.
   */
  constructor(tree, text, last) {
    const { stacks } = tree.outline;
    this.tree = tree;
    this.text = text;
    this.isForOutside = text.toLowerCase() === OUTSIDE;
    /** @type {Int32Array} */
    this.nearest =
      last?.text === text ? last.nearest : this.isForOutside ? outsideMatches(stacks) : nearestMatches(stacks, text);
    /** Of the stacks that have a match. */
    this.costs = stacks.within(tree.costs, this.nearest);
  }

  /**
   * What stands for a gem is marked for the matches that it hides.
   * @param {Box} box
   */
  markedCost(box) {
    const {
      nearest,
      tree: { outline },
    } = this;
    if (this.isForOutside && !outline.hidesGems) return 0;
    return box.costWhere(
      (node) =>
        node > 0 && (nearest[node] === node || (outline.isHidden(node) && nearest[node] > outline.parent[node])),
    );
  }

  /**
   * The box with the most cost in matches, at any depth. Branches that hold no more than the best so far are left
   * alone.
   */
  widest() {
    /** @type {Box | undefined} */
    let best;
    let most = 0;
    const pending = [{ box: this.tree.root, bound: this.costs.total }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (next.bound <= most) continue;
      const cost = this.markedCost(next.box);
      if (cost > most) [best, most] = [next.box, cost];
      if (next.bound <= most) continue;
      const children = next.box.children
        .filter((box) => box.total > most)
        .map((box) => ({ box, bound: box.cost(this.costs) }));
      for (const child of children.sort((a, b) => a.bound - b.bound)) pending.push(child);
    }
    return best;
  }
}

/** @param {Tree} tree @param {string} text @param {Search} [last] */
export const searchOf = (tree, text, last) =>
  last?.tree === tree && last.text === text ? last : new Search(tree, text, last);
