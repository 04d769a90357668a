// The stored call tree, and the cost in it of the samples that a state chooses. Every figure that a view works out
// comes from here.
//
// A frame is a method at a line. Nodes are in depth-first order, so a node and all that it calls are one range of
// numbers. Each node has cells, in the same order: its values in one context, which is a set of labels. The cost of a
// range of nodes is therefore the difference of two running sums.

/** @import { Method, Packed, State } from "./types" */
import { addressOf, labelsOf, selectionOf } from "./address.js";
import { columnOf, requestOf } from "./data.js";

/** The cost of the chosen samples, in one sample type. */
export class Costs {
  /** @param {Stacks} stacks @param {Float64Array} running For each cell, the sum of those before it. */
  constructor(stacks, running) {
    this.firstCell = stacks.firstCell;
    this.running = running;
    this.total = running[running.length - 1];
  }

  /**
   * Of the nodes from one up to another.
   * @param {number} from
   * @param {number} to
   */
  between(from, to) {
    return this.running[this.firstCell[to]] - this.running[this.firstCell[from]];
  }

  /** @param {number} cell */
  ofCell(cell) {
    return this.running[cell + 1] - this.running[cell];
  }
}

export class Stacks {
  /** @type {Map<number, { key: string, costs: Costs }>} */
  #latest = new Map();

  /** @param {Packed} packed */
  constructor({ calls, numbers }) {
    this.numbers = numbers;
    this.files = calls.files;
    this.isCut = calls.is_cut;
    this.activities = calls.activities;
    /** @type {Method[]} */
    this.methods = calls.methods.map(([name, file, kind, gem]) => ({ name, file: calls.files[file], kind, gem }));
    this.frames = {
      method: numbers.frame_method,
      file: numbers.frame_file,
      line: numbers.frame_line,
      isApp: numbers.frame_is_app,
    };
    this.labels = calls.labels.map(([key, values], at) => ({ key, values, ofContext: numbers[`context_label_${at}`] }));
    this.endpoints = this.labels[0].values;
    this.hasBothKinds = this.frames.isApp.includes(1) && this.methods.some((method) => method.gem);

    const { node_frame: frame, node_rise: rise, node_cells: cells, cell_context: context } = numbers;
    const size = frame.length;
    const [parent, end, firstCell] = [size, size, size + 1].map((length) => new Int32Array(length));
    const cellNode = new Int32Array(context.length);
    end.fill(size);
    for (let node = 0, cell = 0; node < size; node++) {
      let above = Math.max(0, node - 1);
      for (let step = rise[node]; step > 0; step--) {
        end[above] = node;
        above = parent[above];
      }
      parent[node] = above;
      for (let left = cells[node]; left > 0; left--) cellNode[cell++] = node;
      firstCell[node + 1] = cell;
    }
    this.size = size;
    this.frame = frame;
    this.parent = parent;
    /** The first node after all that a node calls. */
    this.end = end;
    this.firstCell = firstCell;
    this.cellNode = cellNode;
    /** The nodes at which some stack ends. */
    this.leaves = cellNode.filter((node, cell) => cell === firstCell[node]);
    this.cellContext = context;
  }

  /** @param {string} key @param {number} context */
  label(key, context) {
    const label = this.labels.find((label) => label.key === key);
    return label?.values[label.ofContext[context]] ?? "";
  }

  /** @param {number} context */
  activity(context) {
    return this.activities[this.numbers.context_activity[context]];
  }

  /** @param {State} state */
  hidesGems({ gems }) {
    return gems ? gems === "hidden" : this.hasBothKinds;
  }

  /**
   * For each context, whether it is chosen. A slow request has cells of its own, beside those of its endpoint.
   * @param {State} state
   */
  #chosen(state) {
    const [endpoints] = this.labels;
    const request = requestOf(state) ? Number(state.request) + 1 : 0;
    const wanted = labelsOf(state);
    if (state.endpoint && !request) wanted.push([endpoints.key, state.endpoint]);
    const tests = wanted.map(([key, value]) => {
      const label = this.labels.find((label) => label.key === key);
      return { values: label?.ofContext, wanted: label?.values.indexOf(value) };
    });
    const scope = request || state.endpoint ? undefined : state.scope;
    return Uint8Array.from(this.numbers.context_request, (own, context) => {
      const isInScope = scope !== (endpoints.ofContext[context] > 0 ? "outside" : "requests");
      return Number(
        own === request && isInScope && tests.every(({ values, wanted }) => values && values[context] === wanted),
      );
    });
  }

  /** @param {State} state @param {number} column */
  costs(state, column = columnOf(state)) {
    const key = addressOf({ ...selectionOf(state), type: undefined });
    const known = this.#latest.get(column);
    if (known?.key === key) return known.costs;
    const [chosen, values, { cellContext }] = [this.#chosen(state), this.numbers[`cell_value_${column}`], this];
    const running = new Float64Array(cellContext.length + 1);
    for (let cell = 0, total = 0; values && cell < cellContext.length; cell++) {
      if (chosen[cellContext[cell]]) total += values[cell];
      running[cell + 1] = total;
    }
    const costs = new Costs(this, running);
    this.#latest.set(column, { key, costs });
    return costs;
  }

  /**
   * The part of some costs that is in the nodes whose mark is not 0.
   * @param {Costs} costs
   * @param {Int32Array} marked
   */
  within(costs, marked) {
    const running = new Float64Array(costs.running.length);
    for (let cell = 0, total = 0; cell < this.cellNode.length; cell++) {
      if (marked[this.cellNode[cell]]) total += costs.ofCell(cell);
      running[cell + 1] = total;
    }
    return new Costs(this, running);
  }
}
