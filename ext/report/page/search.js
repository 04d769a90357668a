// Finds the frames that a text names. Its share is that of whole stacks, as with `top --focus`, whatever is hidden.

/** @import { Method } from "./types" */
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
    return number !== undefined && (line === undefined || line === Number(number)) && file !== "" && file.toLowerCase().endsWith(path);
  };
}

export class Search {
  /** @param {Tree} tree @param {string} text */
  constructor(tree, text) {
    this.tree = tree;
    const { stacks } = tree.outline;
    /** For each stored node, whether its box is marked for it. */
    this.marked = new Uint8Array(stacks.size);
    const inside = text.trim().toLowerCase() === OUTSIDE ? this.#markOutside() : this.#markMatches(text);
    /** Of the stacks that have a match. */
    this.costs = stacks.within(tree.costs, inside);
  }

  /** Returns which nodes are in a stack with a match. @param {string} text */
  #markMatches(text) {
    const { marked, tree: { outline } } = this;
    const { frames, frame, methods, size, parent } = outline.stacks;
    const matches = matcherOf(text);
    const isMatch = Uint8Array.from(frames.method, (method, at) => Number(at > 0 && matches(methods[method], frames.line[at])));
    const inside = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      const [own, caller] = [isMatch[frame[node]], parent[node]];
      inside[node] = own | inside[caller];
      // What stands for a gem is marked for the matches that it hides.
      marked[node] = own || Number(marked[caller] === 1 && outline.isHidden(node) && outline.isHidden(caller));
    }
    return inside;
  }

  #markOutside() {
    const { key, outside } = outlineOf(this.tree.outline.stacks, true);
    const inside = new Uint8Array(key.length);
    for (let node = 1; node < key.length; node++) inside[node] = Number(key[node] === outside);
    if (this.tree.outline.hidesGems) this.marked = inside;
    return inside;
  }

  /** The box with the most cost in matches, at any depth. Branches that hold no more than the best so far are left alone. */
  widest() {
    /** @type {Box | undefined} */
    let best;
    let most = 0;
    const pending = [{ box: this.tree.root, bound: this.costs.total }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (next.bound <= most) continue;
      const cost = next.box.costOfMarked(this.marked);
      if (cost > most) [best, most] = [next.box, cost];
      if (next.bound <= most) continue;
      const children = next.box.children.filter((box) => box.total > most).map((box) => ({ box, bound: box.cost(this.costs) }));
      for (const child of children.sort((a, b) => a.bound - b.bound)) pending.push(child);
    }
    return best;
  }
}
