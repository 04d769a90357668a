// Turns the stored call tree into the one on screen: for one endpoint, without gems, or upside down.
//
// A node has `frame`, `parent`, `depth`, and `total` and `self` with one value for each chosen column.

const FRAMES = flameData.frames.map(([name, place, kind, gem]) => ({ name, place, kind, gem }));
const [ALL, ANY_ENDPOINT] = [-1, -2];
// From here on, the number of an endpoint stands for one of the slowest requests.
const FIRST_REQUEST = 1e6;

class TreeNode {
  constructor(frame, parent, width) {
    this.frame = frame;
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.total = new Array(width).fill(0);
    this.self = new Array(width).fill(0);
    this.byFrame = null;
    this.sorted = null;
    // In an inverted tree: pairs of a node of the upright tree and its cost, not yet handed on to the callers.
    this.pending = null;
  }

  child(frame) {
    this.byFrame ??= new Map();
    if (!this.byFrame.has(frame)) this.byFrame.set(frame, new TreeNode(frame, this, this.total.length));
    return this.byFrame.get(frame);
  }

  // Widest first. An inverted tree grows only as far as it is looked at.
  get children() {
    for (const [upright, values] of this.pending ?? []) {
      if (!upright.parent) continue;
      const child = this.child(upright.frame);
      addValues(child.total, values);
      if (!this.parent) addValues(child.self, values);
      (child.pending ??= []).push([upright.parent, values]);
    }
    this.pending = null;
    this.sorted ??= [...(this.byFrame?.values() ?? [])].filter((node) => node.total[0] > 0).sort((a, b) => b.total[0] - a.total[0]);
    return this.sorted;
  }
}

function addValues(sum, values) {
  for (let at = 0; at < sum.length; at++) sum[at] += values[at];
}

const gemFrames = new Map();

// Stands for all that the application calls in one gem. A C method that it calls stands for itself.
function gemFrame(frame) {
  if (!frame.gem) return frame;
  if (!gemFrames.has(frame.gem)) gemFrames.set(frame.gem, { name: frame.gem, place: "", kind: "gem", gem: frame.gem });
  return gemFrames.get(frame.gem);
}

const OUTSIDE = { name: "(outside the app)", place: "", kind: "gem", gem: "" };
const isCutMark = (frame) => frame.kind === "runtime" && frame.name === "(smaller calls)";

// Returns the root and the list of all nodes, parents first.
function buildTree({ columns, endpoint, hideGems }) {
  const { nodes } = flameData;
  const size = nodes.length / 2;
  const [stored, wanted] = endpoint >= FIRST_REQUEST ? [flameData.request_columns, endpoint - FIRST_REQUEST] : [flameData.columns, endpoint];
  const isChosen = (other) => endpoint === ALL || other === wanted || (endpoint === ANY_ENDPOINT && other > 0);
  const eachCell = (visit) =>
    columns.forEach((column, slot) => {
      const cells = stored[column] ?? [];
      for (let at = 0; at < cells.length; at += 3) if (isChosen(cells[at + 1])) visit(cells[at], slot, cells[at + 2]);
    });
  const used = new Uint8Array(size);
  eachCell((node) => (used[node] = 1));
  for (let at = size - 1; at > 0; at--) used[nodes[2 * at]] |= used[at];

  const root = new TreeNode(FRAMES[0], null, columns.length);
  // For each stored node: its nearest shown one, and the first hidden frame after that.
  const [shown, exits] = [new Array(size).fill(root), new Array(size).fill(null)];
  for (let at = 1; at < size; at++) {
    if (!used[at]) continue;
    const [parent, frame] = [nodes[2 * at], FRAMES[nodes[2 * at + 1]]];
    const isHidden = hideGems && frame.kind !== "app";
    shown[at] = isHidden ? shown[parent] : shown[parent].child(frame);
    const exit = exits[parent] && !isCutMark(exits[parent]) ? exits[parent] : gemFrame(frame);
    if (isHidden) exits[at] = frame.kind === "runtime" && !isCutMark(frame) ? frame : shown[at] === root ? OUTSIDE : exit;
  }
  eachCell((node, slot, value) => ((exits[node] ? shown[node].child(exits[node]) : shown[node]).self[slot] += value));

  const all = [root];
  for (const node of all) node.byFrame?.forEach((child) => all.push(child));
  for (let at = all.length - 1; at >= 0; at--) {
    addValues(all[at].total, all[at].self);
    if (at > 0) addValues(all[at].parent.total, all[at].total);
  }
  return { root, all };
}

// With gems hidden, costs start from the application's line and not from the gem that it calls.
function invertTree({ root, all }, hideGems) {
  const inverted = new TreeNode(root.frame, null, root.total.length);
  inverted.total = root.total;
  const start = (node) => (hideGems && node.frame.kind !== "app" && node.depth > 1 ? node.parent : node);
  inverted.pending = all.filter((node) => node.self.some(Boolean)).map((node) => [start(node), node.self]);
  return inverted;
}

// The cost of the stacks that have one of these frames.
function costUnder({ all }, frames) {
  const inside = new Set();
  let cost = 0;
  for (const node of all) {
    const isInside = inside.has(node.parent);
    if (isInside || frames.has(node.frame)) inside.add(node);
    if (!isInside && frames.has(node.frame)) cost += node.total[0];
  }
  return cost;
}
