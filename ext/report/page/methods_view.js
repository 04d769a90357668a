// The costliest methods, and the page of one: its callers, its callees and its source.

/** @import { Column, Method, State } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { change, link, selectionOf } from "./address.js";
import { bar } from "./bars.js";
import { endpointControl, filterChips, gemsControl, searchControl, toolbar, typeControl } from "./controls.js";
import { kindOf, report } from "./data.js";
import { button, card, code, element, figures, fill, note, small } from "./dom.js";
import { amount, percent, placeOf } from "./format.js";
import { inMethods } from "./links.js";
import { methodCosts, neighbours } from "./method_costs.js";
import { outlineOf } from "./outline.js";
import { matcherOf } from "./search.js";
import { sourceCard } from "./source.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

const MERGED = "The smallest branches are merged, so totals may be too low. Filter the report to see them.";

export class MethodsView {
  #body = element("div", { class: "contents" });
  /** @type {{ key: unknown[], rows: ReturnType<typeof methodCosts> } | undefined} */
  #ranked;

  /** @param {HTMLElement} panel @param {Stacks} stacks */
  constructor(panel, stacks) {
    this.stacks = stacks;
    this.stored = new Set(stacks.methods.slice(1));
    const [gems, search] = [
      gemsControl("methods-hide", stacks),
      searchControl("methods-search", { method: undefined, file: undefined }),
    ];
    search.node.classList.add("push");
    const selection = [
      typeControl("methods-kind", stacks),
      endpointControl("methods-endpoint", stacks.endpoints),
      filterChips(),
    ];
    this.controls = toolbar([...selection, gems, search]);
    this.shortcuts = { "/": () => search.node.select(), g: gems.toggle };
    fill(panel, this.controls.node, this.#body);
  }

  /** @param {State} state */
  show(state) {
    this.controls.show(state);
    fill(this.#body, state.method ? this.#page(state) : this.#list(state), this.stacks.isCut && note(MERGED));
  }

  /**
   * What only stands for a gem has no page.
   * @param {Method} method
   * @param {State} state
   * @param {string} place
   */
  #nameOf(method, state, place = method.file) {
    const target = inMethods(method.name, method.file, { ...selectionOf(state), gems: state.gems });
    return [this.stored.has(method) ? link(target, method.name) : method.name, small(place)];
  }

  /** @param {State} state */
  #list(state) {
    const [outline, costs, { unit }] = [
      outlineOf(this.stacks, this.stacks.hidesGems(state)),
      this.stacks.costs(state),
      kindOf(state),
    ];
    if (this.#ranked?.key[0] !== outline || this.#ranked.key[1] !== costs)
      this.#ranked = { key: [outline, costs], rows: methodCosts(outline, costs) };
    const [matches, order] = [matcherOf(state.search ?? ""), state.sort === "total" ? "total" : "self"];
    const rows = this.#ranked.rows.filter((row) => matches(row.method));
    if (order === "self") rows.sort((a, b) => b.self - a.self);
    const sorts = ["self", "total"].map((sort) => {
      const choose = () => [change({ sort }), document.getElementById(`methods-by-${sort}`)?.focus()];
      return button(`By ${sort}`, choose, { id: `methods-by-${sort}`, "aria-pressed": sort === order });
    });
    const list = table(
      [
        textColumn("Method", (row) => this.#nameOf(row.method, state)),
        numberColumn("Self", (row) => amount(row.self, unit)),
        numberColumn("Self %", (row) => percent(row.self, costs.total)),
        report.has_stacks && numberColumn("Total", (row) => amount(row.total, unit)),
        report.has_stacks && numberColumn("Total %", (row) => percent(row.total, costs.total)),
      ],
      rows,
      30,
    );
    const title = outline.hidesGems ? "Methods, with the gems that they call" : "Methods";
    const sorting = report.has_stacks && element("span", { class: "switch", role: "group" }, sorts);
    return Object.assign(card(title, sorting, rows.length > 0 ? list : note("No method matches.")), { id: "methods" });
  }

  /**
   * A C method has no file of its own, whichever a link gives.
   * @param {State} state
   */
  #page(state) {
    const { stacks } = this;
    const named = stacks.methods.filter(({ name }, at) => at > 0 && name === state.method);
    const method = named.find(({ file }) => file === (state.file ?? "")) ?? named[0];
    const all = link({ ...state, method: undefined, file: undefined }, "All methods");
    if (!method) return card(state.method, all, note("The report has no samples of this method."));

    const number = stacks.methods.indexOf(method);
    const isApp = stacks.frames.method.some((other, frame) => other === number && stacks.frames.isApp[frame]);
    const [outline, costs, kind] = [
      outlineOf(stacks, isApp && stacks.hidesGems(state)),
      stacks.costs(state),
      kindOf(state),
    ];
    const { self, total, callers, callees } = neighbours(outline, costs, number);
    const graph = link(
      { ...selectionOf(state), view: "flame", search: method.name, find: "1", gems: isApp ? state.gems : "shown" },
      "In the flame graph",
    );
    /** @param {number} value */
    const cost = (value) => `${amount(value, kind.unit)} (${percent(value, costs.total)})`;
    const totals = figures([
      report.has_stacks && ["Total", cost(total)],
      [outline.hidesGems ? "Self, with its gems" : "Self", cost(self)],
    ]);
    const about = card(
      method.name,
      element("span", { class: "legend" }, graph, all),
      method.file && code(method.file),
      totals,
    );
    /** @type {Column<{ value: number }>[]} */
    const measures = [
      numberColumn("Cost", (row) => amount(row.value, kind.unit)),
      numberColumn("Of its total", (row) => percent(row.value, total)),
      chartColumn("", (row) => bar(row.value, total, "accent")),
    ];
    /** @param {number} frame */
    const caller = (frame) => {
      const other = stacks.methods[stacks.frames.method[frame]];
      const place = placeOf(stacks.files[stacks.frames.file[frame]], stacks.frames.line[frame]);
      return frame > 0
        ? this.#nameOf(other, state, place)
        : outline.hidesGems
          ? "(a gem, or the thread's start)"
          : "(the thread's start)";
    };
    const lists = [
      card(
        "Callers",
        "Each call site",
        table([textColumn("Method", (row) => caller(row.group)), ...measures], callers, 8),
      ),
      card(
        "Callees",
        "From all its lines",
        table(
          [textColumn("Method", (row) => this.#nameOf(outline.methods[row.group], state)), ...measures],
          callees,
          8,
        ),
      ),
    ];
    lists.forEach((list, at) => (list.id = ["callers", "callees"][at]));
    const details = [
      report.has_stacks && element("div", { class: "columns" }, lists),
      sourceCard(outline, costs, method, kind),
    ];
    return [
      Object.assign(about, { id: "method" }),
      total > 0 ? details : note("It has no samples of this type and selection."),
    ];
  }
}
