// The stored tree as it is shown, with gems or without. Each node has a key, and siblings with one key are one box.
//
// The key of a gem's frame is its method, and that of the application's is its line. Without gems, a node outside the
// application becomes a leaf under its nearest line of the application, and its key stands for the gem that was called.

/** @import { Method } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { placeOf } from "./format.js";

export const OUTSIDE = "(outside the app)";
const CUT = "(smaller calls)";

export class Outline {
  /** @param {Stacks} stacks @param {boolean} hidesGems */
  constructor(stacks, hidesGems) {
    this.stacks = stacks;
    this.hidesGems = hidesGems;
    const gems = [OUTSIDE, ...new Set(stacks.methods.map((method) => method.gem).filter(Boolean))];
    /**
     * The stored ones, and then those that stand for gems.
     * @type {Method[]}
     */
    this.methods = stacks.methods.concat(gems.map((gem) => ({ name: gem, file: "", kind: "gem", gem })));
    this.outside = stacks.methods.length;
    /** Keys from here on are frames of the application. */
    this.firstLine = this.methods.length;
    const { frames, frame, size } = stacks;
    const keyOfFrame = Int32Array.from(frames.method, (method, at) =>
      frames.isApp[at] ? this.firstLine + at : method,
    );
    const key = (this.key = new Int32Array(size));
    for (let node = 0; node < size; node++) key[node] = keyOfFrame[frame[node]];
    this.parent = stacks.parent;
    this.end = stacks.end;
    if (hidesGems) this.#hide(new Map(gems.map((gem, at) => [gem, this.outside + at])));
  }

  /** @param {Map<string, number>} gems */
  #hide(gems) {
    const { key, firstLine, stacks } = this;
    const [parent, end] = ([this.parent, this.end] = [stacks.parent.slice(), stacks.end.slice()]);
    // A C method that the application calls stands for itself, and so does a placeholder such as a collection.
    const standIns = stacks.methods.map((method, at) => gems.get(method.gem) ?? at);
    const cut = stacks.methods.findIndex((method) => method.kind === "runtime" && method.name === CUT);
    for (let node = 1; node < stacks.size; node++) {
      const [caller, own] = [parent[node], key[node]];
      const isUnderHidden = caller > 0 && key[caller] < firstLine;
      if (isUnderHidden) parent[node] = parent[caller];
      if (own >= firstLine) continue;
      end[node] = node + 1;
      const isPlaceholder = stacks.methods[own].kind === "runtime" && own !== cut;
      if (parent[node] === 0) key[node] = this.outside;
      else key[node] = isUnderHidden && !isPlaceholder && key[caller] !== cut ? key[caller] : standIns[own];
    }
  }

  /** @param {number} node */
  isHidden(node) {
    return this.hidesGems && node > 0 && this.key[node] < this.firstLine;
  }

  /**
   * The node whose self cost the node's is, as in `top --app` where gems are hidden.
   * @param {number} node
   */
  charged(node) {
    return this.isHidden(node) && this.parent[node] > 0 ? this.parent[node] : node;
  }

  /** @param {number} key */
  methodOf(key) {
    return key < this.firstLine ? key : this.stacks.frames.method[key - this.firstLine];
  }

  /** @param {number} key @returns {Method & { place: string }} */
  describe(key) {
    const method = this.methods[this.methodOf(key)];
    return {
      ...method,
      place: placeOf(method.file, key < this.firstLine ? 0 : this.stacks.frames.line[key - this.firstLine]),
    };
  }
}

/** @type {Outline[]} */
const outlines = [];

/** @param {Stacks} stacks @param {boolean} hidesGems */
export const outlineOf = (stacks, hidesGems) => (outlines[Number(hidesGems)] ??= new Outline(stacks, hidesGems));
