// Names a box in the address, in a way that outlasts another sample type or endpoint and the hiding of gems.
//
// The name says whether gems were hidden, one stored node that leads to the box, and in an inverted tree its depth.

/** @import { Box } from "./tree.js" */
import { outlineOf } from "./outline.js";
import { Tree } from "./tree.js";

/** @param {Box} box */
export function nameOfZoom({ tree, origins, depth }) {
  if (depth === 0) return undefined;
  /** @param {number} node */
  const cost = (node) => tree.costs.between(node, tree.isInverted ? node + 1 : tree.outline.end[node]);
  const heaviest = [...origins].reduce((best, node) => (cost(node) > cost(best) ? node : best));
  return `${tree.outline.hidesGems ? "h" : "s"}${heaviest}${tree.isInverted ? `.${depth}` : ""}`;
}

/**
 * The box at the end of a node's path, or the last one on it that has any cost.
 * @param {Tree} tree
 * @param {number} node
 */
function follow(tree, node, depth = Infinity) {
  const { outline } = tree;
  const keys = [];
  for (let at = tree.isInverted ? outline.charged(node) : node; at > 0; at = outline.parent[at])
    keys.push(outline.key[at]);
  if (tree.isInverted) keys[0] = outline.methodOf(keys[0]);
  else keys.reverse();
  let box = tree.root;
  for (const key of keys.slice(0, depth)) {
    const child = box.children.find((child) => child.key === key);
    if (!child) break;
    box = child;
  }
  return box;
}

/** @param {Tree} tree @param {string | undefined} name */
export function findZoom(tree, name) {
  const [, mode, number, depth] = name?.match(/^([hs])(\d+)(?:\.(\d+))?$/) ?? [];
  const { stacks, hidesGems } = tree.outline;
  let node = Number(number);
  if (!(node < stacks.size) || Boolean(depth) !== tree.isInverted) return tree.root;
  const steps = depth ? Number(depth) : undefined;
  if ((mode === "h") === hidesGems) return follow(tree, node, steps);

  const other = outlineOf(stacks, !hidesGems);
  if (!tree.isInverted && !tree.outline.isHidden(node)) {
    // What stood for a gem becomes the call into it.
    while (other.isHidden(node) && other.key[stacks.parent[node]] === other.key[node]) node = stacks.parent[node];
    return follow(tree, node);
  }
  // This tree has no such box, so it is kept, and only what lies beyond it changes.
  const kept = follow(new Tree(other, tree.costs, tree.isInverted, tree.compared), node, steps);
  if (kept.depth === 0) return tree.root;
  return kept.graft(tree.isInverted ? kept.parent : follow(tree, tree.outline.parent[kept.nodes[0]]), tree);
}
