// Costs by method, caller, callee and line, over all call sites. A stack counts once, however often it recurses.

/** @import { Outline } from "./outline.js" */
/** @import { Costs } from "./stacks.js" */

/** Sums the totals of nodes by a number. Nodes must come in their stored order. */
class Totals {
  /** @param {Outline} outline @param {Costs} costs @param {number} groups */
  constructor(outline, costs, groups) {
    this.end = outline.end;
    this.costs = costs;
    this.sums = new Float64Array(groups);
    /** Nodes before this are inside one that the group has counted. */
    this.counted = new Int32Array(groups);
  }

  /** @param {number} group @param {number} node */
  add(group, node) {
    if (node < this.counted[group]) return;
    this.sums[group] += this.costs.between(node, this.end[node]);
    this.counted[group] = this.end[node];
  }

  /**
   * Adds each node to the group of its class, unless that is -1.
   * @param {ArrayLike<number>} classOf
   * @param {Int32Array} groupOf
   */
  addAll(classOf, groupOf) {
    // It is `add`, spelled out for the millions of nodes that it can meet.
    const {
      end,
      sums,
      counted,
      costs: { running, firstCell },
    } = this;
    for (let node = 1; node < end.length; node++) {
      const group = groupOf[classOf[node]];
      if (group < 0 || node < counted[group]) continue;
      counted[group] = end[node];
      sums[group] += running[firstCell[end[node]]] - running[firstCell[node]];
    }
  }

  /** The costliest first. */
  ranked() {
    const rows = [...this.sums.keys()]
      .filter((group) => this.sums[group] > 0)
      .map((group) => ({ group, value: this.sums[group] }));
    return rows.sort((a, b) => b.value - a.value);
  }
}

/** @param {Outline} outline @param {Costs} costs @param {(node: number, cost: number) => void} visit */
function eachSelfCost(outline, costs, visit) {
  const { cellNode } = outline.stacks;
  for (let cell = 0; cell < cellNode.length; cell++) {
    const cost = costs.ofCell(cell);
    if (cost > 0) visit(outline.charged(cellNode[cell]), cost);
  }
}

/**
 * The rows of `top`, or with gems hidden of `top --app`.
 * @param {Outline} outline
 * @param {Costs} costs
 */
export function methodCosts(outline, costs) {
  const { key, methods } = outline;
  const [self, totals] = [new Float64Array(methods.length), new Totals(outline, costs, methods.length)];
  eachSelfCost(outline, costs, (node, cost) => (self[outline.methodOf(key[node])] += cost));
  const isCounted = (/** @type {number} */ own) =>
    !outline.hidesGems || own >= outline.firstLine || own === outline.outside;
  const keys = outline.firstLine + outline.stacks.frames.method.length;
  totals.addAll(
    key,
    Int32Array.from({ length: keys }, (_, own) => (isCounted(own) ? outline.methodOf(own) : -1)),
  );
  return totals.ranked().map(({ group, value }) => ({ method: methods[group], self: self[group], total: value }));
}

/**
 * Callers are by the frame of their call, where 0 is the root, and callees by method.
 * @param {Outline} outline
 * @param {Costs} costs
 * @param {number} method
 */
export function neighbours(outline, costs, method) {
  const {
    key,
    parent,
    stacks: { frame, frames },
  } = outline;
  const [own, callers, callees] = [1, frames.method.length, outline.methods.length].map(
    (groups) => new Totals(outline, costs, groups),
  );
  const isMethod = new Uint8Array(key.length);
  for (let node = 1; node < key.length; node++) {
    if (isMethod[parent[node]]) callees.add(outline.methodOf(key[node]), node);
    if (frames.method[frame[node]] !== method || outline.isHidden(node)) continue;
    isMethod[node] = 1;
    own.add(0, node);
    callers.add(frame[parent[node]], node);
  }
  let self = 0;
  eachSelfCost(outline, costs, (node, cost) => (self += isMethod[node] ? cost : 0));
  return { self, total: own.sums[0], callers: callers.ranked(), callees: callees.ranked() };
}

/**
 * The costs of a file's lines. A C method is at the line that calls it, and line 0 is the method's unknown one.
 * @param {Outline} outline
 * @param {Costs} costs
 * @param {number} file
 * @param {(method: number) => boolean} isOwn Which methods' unknown lines count.
 */
export function lineCosts(outline, costs, file, isOwn) {
  const { frame, frames } = outline.stacks;
  const isShown = (/** @type {number} */ at) => !outline.hidesGems || frames.isApp[at];
  const inFile = [...frames.file.keys()].filter(
    (at) => frames.file[at] === file && isShown(at) && (frames.line[at] > 0 || isOwn(frames.method[at])),
  );
  const lines = [...new Set(inFile.map((at) => frames.line[at]))];
  const [places, groupOf] = [new Map(lines.map((line, at) => [line, at])), new Int32Array(frames.file.length).fill(-1)];
  for (const at of inFile) groupOf[at] = places.get(frames.line[at]) ?? -1;
  const [self, totals] = [new Float64Array(lines.length), new Totals(outline, costs, lines.length)];
  eachSelfCost(outline, costs, (node, cost) => groupOf[frame[node]] >= 0 && (self[groupOf[frame[node]]] += cost));
  totals.addAll(frame, groupOf);
  return new Map(lines.map((line, at) => [line, { self: self[at], total: totals.sums[at] }]));
}
