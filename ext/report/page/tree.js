// The boxes of a flame graph, upright or inverted. A tree grows only as far as it is looked at.

/** @import { Split } from "./types" */
/** @import { Outline } from "./outline.js" */
/** @import { Costs } from "./stacks.js" */

/** @typedef {{ nodes: number[] | Int32Array, origins: number[] | Int32Array, total: number }} Members */

export class Box {
  /** @type {Box[] | undefined} */
  #children;

  /**
   * @param {Tree} tree
   * @param {number} key
   * @param {Box | null} parent
   * @param {Members} members
   */
  constructor(tree, key, parent, { nodes, origins, total }) {
    this.tree = tree;
    this.key = key;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The stored nodes that it merges. */
    this.nodes = nodes;
    /** For each of those, the node at which its cost begins. In an inverted tree that is the stack's last. */
    this.origins = origins;
    this.total = total;
  }

  /** The widest first. */
  get children() {
    return (this.#children ??= this.tree.expand(this));
  }

  get frame() {
    return this.tree.outline.describe(this.key);
  }

  /**
   * The same box in another place, with the children that it has in another tree.
   * @param {Box | null} parent
   * @param {Tree} tree
   */
  graft(parent, tree) {
    const copy = new Box(this.tree, this.key, parent, this);
    copy.#children = tree.expand(copy);
    return copy;
  }

  /**
   * Visits the ranges of stored nodes that its cost is in.
   * @param {boolean} isSelf
   * @param {(from: number, to: number, at: number) => void} visit
   */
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

  /**
   * The part of its total that is of some of its nodes.
   * @param {(node: number) => boolean} counts
   */
  costWhere(counts) {
    let total = 0;
    this.#ranges(false, (from, to, at) => (total += counts(this.nodes[at]) ? this.tree.costs.between(from, to) : 0));
    return total;
  }

  /** @param {boolean} isSelf @returns {Split} */
  split(isSelf) {
    const {
      costs,
      outline: { stacks },
    } = this.tree;
    const [sums, activity] = [new Float64Array(stacks.activities.length), stacks.numbers.context_activity];
    this.#ranges(isSelf, (from, to) => {
      for (let cell = stacks.firstCell[from]; cell < stacks.firstCell[to]; cell++)
        sums[activity[stacks.cellContext[cell]]] += costs.ofCell(cell);
    });
    return Object.fromEntries(stacks.activities.map((key, at) => [key, sums[at]]));
  }
}

export class Tree {
  /**
   * @param {Outline} outline
   * @param {Costs} costs They give the widths.
   * @param {boolean} isInverted
   * @param {Costs} [compared] Those of the other run. A box must also have the stacks that only that run has.
   */
  constructor(outline, costs, isInverted, compared) {
    this.compared = compared;
    this.outline = outline;
    this.costs = costs;
    this.isInverted = isInverted;
    /** @type {Box} */
    this.root = new Box(this, 0, null, { nodes: [0], origins: [0], total: costs.total });
  }

  /** @param {Box} box */
  expand(box) {
    const children = !this.isInverted ? this.#callees(box) : box.depth === 0 ? this.#leaves(box) : this.#callers(box);
    return children.filter((child) => child.total > 0).sort((a, b) => b.total - a.total);
  }

  /** @param {number} from @param {number} to */
  #hasCost(from, to) {
    return this.costs.between(from, to) > 0 || (this.compared !== undefined && this.compared.between(from, to) > 0);
  }

  /**
   * Makes a box of each key. The cost of a node is that of the range from its origin.
   * @param {Box} parent
   * @param {(add: (key: number, node: number, origin: number, end: number) => void) => void} each
   */
  #gather(parent, each) {
    /** @type {Map<number, { nodes: number[], origins: number[], total: number }>} */
    const groups = new Map();
    each((key, node, origin, end) => {
      if (!this.#hasCost(origin, end)) return;
      let group = groups.get(key);
      if (!group) groups.set(key, (group = { nodes: [], origins: [], total: 0 }));
      group.nodes.push(node);
      group.origins.push(origin);
      group.total += this.costs.between(origin, end);
    });
    return [...groups].map(([key, members]) => new Box(this, key, parent, members));
  }

  /** @param {Box} box */
  #callees(box) {
    const { key, end } = this.outline;
    return this.#gather(box, (add) => {
      for (const node of box.nodes) {
        for (let child = node + 1, last = box.tree.outline.end[node]; child < last; child = end[child]) {
          add(key[child], child, child, end[child]);
        }
      }
    });
  }

  /** @param {Box} box */
  #callers(box) {
    const { key, parent } = this.outline;
    return this.#gather(box, (add) => {
      box.origins.forEach((origin, at) => {
        const caller = parent[box.nodes[at]];
        if (caller > 0) add(key[caller], caller, origin, origin + 1);
      });
    });
  }

  /**
   * One for each method, as in `top`. All stacks are among them, so they are sorted into two arrays that they share.
   * @param {Box} root
   */
  #leaves(root) {
    const { outline, costs } = this;
    const { leaves } = outline.stacks;
    const [methodOf, ends, totals] = [
      new Int32Array(leaves.length),
      new Int32Array(outline.firstLine + 1),
      new Float64Array(outline.firstLine),
    ];
    for (let at = 0; at < leaves.length; at++) {
      const leaf = leaves[at];
      const method = (methodOf[at] = this.#hasCost(leaf, leaf + 1)
        ? outline.methodOf(outline.key[outline.charged(leaf)])
        : -1);
      if (method < 0) continue;
      totals[method] += costs.between(leaf, leaf + 1);
      ends[method + 1]++;
    }
    for (let method = 1; method < ends.length; method++) ends[method] += ends[method - 1];
    const [next, nodes, origins] = [ends.slice(), new Int32Array(leaves.length), new Int32Array(leaves.length)];
    for (let at = 0; at < leaves.length; at++) {
      if (methodOf[at] < 0) continue;
      origins[next[methodOf[at]]] = leaves[at];
      nodes[next[methodOf[at]]++] = outline.charged(leaves[at]);
    }
    return [...totals.keys()]
      .filter((method) => totals[method] > 0)
      .map((method) => {
        const [from, to] = [ends[method], ends[method + 1]];
        return new Box(this, method, root, {
          nodes: nodes.subarray(from, to),
          origins: origins.subarray(from, to),
          total: totals[method],
        });
      });
  }
}
