// The boxes of a flame graph, upright or inverted. A tree grows only as far as it is looked at.

/** @import { Split } from "./types" */
/** @import { Outline } from "./outline.js" */
/** @import { Costs } from "./stacks.js" */

export class Box {
  /** The stored nodes that it merges. @type {number[]} */
  nodes = [];
  total = 0;
  /** @type {Box[] | undefined} */
  #children;

  /** @param {Tree} tree @param {number} key @param {Box | null} parent */
  constructor(tree, key, parent) {
    this.tree = tree;
    this.key = key;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** For each of those, the node at which its cost begins. In an inverted tree that is the stack's last. */
    this.origins = tree.isInverted ? [] : this.nodes;
  }

  /** The widest first. */
  get children() {
    return (this.#children ??= this.tree.expand(this));
  }

  get frame() {
    return this.tree.outline.describe(this.key);
  }

  /** The same box in another place, with the children that it has in another tree. @param {Box | null} parent @param {Tree} tree */
  graft(parent, tree) {
    const copy = Object.assign(new Box(this.tree, this.key, parent), { nodes: this.nodes, origins: this.origins, total: this.total });
    copy.#children = tree.expand(copy);
    return copy;
  }

  /** Visits the ranges of stored nodes that its cost is in. @param {boolean} isSelf @param {(from: number, to: number, at: number) => void} visit */
  #ranges(isSelf, visit) {
    const { isInverted, outline } = this.tree;
    if (isInverted && this.depth === 0) return isSelf || visit(0, outline.stacks.size, 0);
    if (isInverted && isSelf && this.depth > 1) return;
    this.origins.forEach((origin, at) => visit(origin, isSelf || isInverted ? origin + 1 : outline.end[origin], at));
  }

  /** @param {Costs} costs */
  cost(costs, isSelf = false) {
    let total = 0;
    this.#ranges(isSelf, (from, to) => (total += costs.between(from, to)));
    return total;
  }

  /** The part of its total that is of the marked nodes. @param {Uint8Array} marked */
  costOfMarked(marked) {
    let total = 0;
    this.#ranges(false, (from, to, at) => (total += marked[this.nodes[at]] ? this.tree.costs.between(from, to) : 0));
    return total;
  }

  /** @param {boolean} isSelf @returns {Split} */
  split(isSelf) {
    const { costs, outline: { stacks } } = this.tree;
    const [sums, activity] = [new Float64Array(stacks.activities.length), stacks.numbers.context_activity];
    this.#ranges(isSelf, (from, to) => {
      for (let cell = stacks.firstCell[from]; cell < stacks.firstCell[to]; cell++) sums[activity[stacks.cellContext[cell]]] += costs.ofCell(cell);
    });
    return Object.fromEntries(stacks.activities.map((key, at) => [key, sums[at]]));
  }
}

export class Tree {
  /** @param {Outline} outline @param {Costs} costs @param {boolean} isInverted */
  constructor(outline, costs, isInverted) {
    this.outline = outline;
    this.costs = costs;
    this.isInverted = isInverted;
    /** @type {Box} */
    this.root = Object.assign(new Box(this, 0, null), { total: costs.total });
    this.root.nodes.push(0);
  }

  /** @param {Box} box */
  expand(box) {
    /** @type {Map<number, Box>} */
    const children = new Map();
    /** @param {number} key @param {number} node @param {number} origin @param {number} cost */
    const add = (key, node, origin, cost) => {
      let child = children.get(key);
      if (!child) children.set(key, (child = new Box(this, key, box)));
      child.nodes.push(node);
      if (this.isInverted) child.origins.push(origin);
      child.total += cost;
    };
    if (!this.isInverted) this.#callees(box, add);
    else if (box.depth === 0) this.#leaves(add);
    else this.#callers(box, add);
    return [...children.values()].sort((a, b) => b.total - a.total);
  }

  /** @typedef {(key: number, node: number, origin: number, cost: number) => void} Add */

  /** @param {Box} box @param {Add} add */
  #callees(box, add) {
    const { key, end } = this.outline;
    for (const node of box.nodes) {
      for (let child = node + 1, last = box.tree.outline.end[node]; child < last; child = end[child]) {
        const cost = this.costs.between(child, end[child]);
        if (cost > 0) add(key[child], child, child, cost);
      }
    }
  }

  /** One for each method, as in `top`. @param {Add} add */
  #leaves(add) {
    const { outline } = this;
    const { cellNode, firstCell } = outline.stacks;
    for (let cell = 0; cell < cellNode.length; cell = firstCell[cellNode[cell] + 1]) {
      const origin = cellNode[cell];
      const cost = this.costs.between(origin, origin + 1);
      const node = outline.charged(origin);
      if (cost > 0) add(outline.methodOf(outline.key[node]), node, origin, cost);
    }
  }

  /** @param {Box} box @param {Add} add */
  #callers(box, add) {
    const { key, parent } = this.outline;
    box.origins.forEach((origin, at) => {
      const caller = parent[box.nodes[at]];
      if (caller > 0) add(key[caller], caller, origin, this.costs.between(origin, origin + 1));
    });
  }
}
