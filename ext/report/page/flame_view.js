// The flame graph with its controls and status line.

/** @import { Split, State } from "./types" */
/** @import { Search } from "./search.js" */
/** @import { Costs, Stacks } from "./stacks.js" */
/** @import { Box } from "./tree.js" */
import { amend, change, currentState, go, link, selectionOf } from "./address.js";
import { activityLegend, gvlCaveat, legend, splitLegend } from "./bars.js";
import {
  checkbox,
  endpointControl,
  filterChips,
  gemsControl,
  searchControl,
  toolbar,
  typeControl,
} from "./controls.js";
import { WALL_TIME, columnOf, kindOf, report } from "./data.js";
import { button, element, fill, onKeys } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { Palette } from "./flame_colours.js";
import { amount, percent, ratio } from "./format.js";
import { inMethods } from "./links.js";
import { outlineOf } from "./outline.js";
import { searchOf } from "./search.js";
import { keyHints } from "./surface.js";
import { Tree } from "./tree.js";
import { findZoom, nameOfZoom } from "./zoom.js";

export class FlameView {
  /**
   * What the state was last worked out into.
   * @type {{ tree: Tree, zoom?: string, search?: Search, sides?: Costs[], waits?: Split } | undefined}
   */
  #shown;
  /** @type {Box | undefined} */
  #described;

  /**
   * @param {HTMLElement} panel
   * @param {Stacks} stacks
   * @param {string} name With any but `flame`, it is a part of another view.
   */
  constructor(panel, stacks, name = "flame") {
    this.stacks = stacks;
    this.kinds = new Set(stacks.methods.slice(1).map((method) => method.kind));
    this.matches = element("span", { id: `${name}-matches`, class: "push muted", role: "status" });
    this.status = element("p", { id: `${name}-status`, class: "status", role: "status" });
    this.legend = element("span", { id: `${name}-legend`, class: "legends" });
    this.reset = button("Reset zoom", () => change({ zoom: undefined }), { id: `${name}-reset` });
    const [gems, search] = [gemsControl(`${name}-hide`, stacks), searchControl(`${name}-search`)];
    const invert = checkbox(
      `${name}-invert`,
      "Invert",
      ({ invert }) => Boolean(invert),
      (isOn) => ({ invert: isOn ? "1" : "", zoom: "" }),
    );
    const selection = [name === "flame" && endpointControl("flame-endpoint", stacks.endpoints), filterChips()];
    this.toolbar = toolbar([
      typeControl(`${name}-kind`, stacks),
      ...selection,
      gems,
      invert,
      this.reset,
      this.matches,
      search,
    ]);
    this.graph = new FlameGraph(`${name}-scroll`, {
      painter: () => this.#painter(),
      onPoint: (box) => this.#describe(box),
      onZoom: (box) => this.#zoomTo(box),
      onOpen: (box) => {
        const method = this.#inMethods(box);
        if (method) go(method);
      },
    });
    this.focus = this.graph.surface.box;
    this.shortcuts = { "/": () => search.node.select(), g: gems.toggle, i: invert.toggle };
    onKeys(search.node, { Enter: () => this.#goToMatch(change) });
    const hints = keyHints([
      ["←↑↓→", "move"],
      ["Enter", "zoom"],
      ["Esc", "reset"],
      ["m", "method"],
      ["g", "gems"],
      ["i", "invert"],
    ]);
    fill(
      panel,
      this.toolbar.node,
      this.focus,
      this.status,
      element("div", { class: "foot" }, this.legend, hints),
    ).classList.add("tool");
  }

  /**
   * Keeps what the state has not changed.
   * @param {State} state
   */
  #workOut(state) {
    const { stacks } = this;
    const outline = outlineOf(stacks, stacks.hidesGems(state));
    const [costs, isInverted, last] = [stacks.costs(state), Boolean(state.invert), this.#shown];
    const isSame = last?.tree.outline === outline && last.tree.costs === costs && last.tree.isInverted === isInverted;
    const sides = report.diff && [0, 1, 2, 3].map((column) => stacks.costs(state, column));
    const tree = isSame ? last.tree : new Tree(outline, costs, isInverted, sides?.[1 - columnOf(state)]);
    const text = state.search?.trim();
    const search = text ? searchOf(tree, text, last?.search) : undefined;
    const waits = kindOf(state).type === WALL_TIME ? tree.root.split(false) : undefined;
    return { tree, zoom: state.zoom || undefined, search, sides, waits };
  }

  /** @param {Search} search @param {string} unit */
  #shareOf({ costs, tree }, unit) {
    const { isCut } = this.stacks;
    if (costs.total === 0) return isCut ? "No match outside the merged branches" : "No match";
    return `Matches ${isCut ? "at least " : ""}${percent(costs.total, tree.costs.total)} (${amount(costs.total, unit)})`;
  }

  /** @param {State} state */
  show(state) {
    const last = this.#shown;
    const { tree, zoom, search } = (this.#shown = this.#workOut(state));
    this.#described = undefined;
    this.toolbar.show(state);
    this.reset.disabled = !zoom;
    fill(this.matches, search && this.#shareOf(search, kindOf(state).unit));
    if (last?.tree === tree && last.zoom === zoom) this.graph.draw();
    else this.graph.show(findZoom(tree, zoom));
    if (!state.find) return;
    amend({ find: undefined });
    this.#goToMatch(amend);
  }

  /** @param {Box} box @param {(changes: State) => void} step */
  #zoomTo(box, step = change) {
    const zoom = nameOfZoom(box);
    if (zoom === this.#shown?.zoom) this.graph.show(box);
    else step({ zoom });
  }

  /**
   * Where all the matches are hidden, gems are shown or hidden to reach them.
   * @param {(changes: State) => void} step
   */
  #goToMatch(step) {
    let widest = this.#shown?.search?.widest();
    if (!widest && this.#shown?.search?.costs.total) {
      step({ gems: this.#shown.tree.outline.hidesGems ? "shown" : "hidden" });
      widest = this.#shown.search?.widest();
    }
    if (widest && !this.graph.isDrawn(widest)) this.#zoomTo(widest, step);
    else this.graph.moveTo(widest);
    this.focus.focus();
  }

  #painter() {
    const [palette, { search, sides, waits } = {}] = [new Palette(), this.#shown];
    const cut = this.stacks.isCut && element("span", null, "The smallest branches are merged");
    const strips = waits && [element("span", null, "Strips under self time:"), activityLegend([waits]), gvlCaveat()];
    fill(this.legend, legend(palette.legend(this.kinds)), strips, cut);
    return palette.painter(search, sides, waits);
  }

  /**
   * Absent for what only stands for methods.
   * @param {Box} box
   */
  #inMethods(box) {
    const { name, file } = box.frame;
    const isMethod = box.depth > 0 && box.tree.outline.methodOf(box.key) < this.stacks.methods.length;
    return isMethod && !report.diff
      ? inMethods(name, file, { ...selectionOf(currentState()), gems: currentState().gems })
      : undefined;
  }

  /** @param {Box} box */
  #describe(box) {
    if (!this.#shown || box === this.#described) return;
    this.#described = box;
    const [{ tree, sides, waits }, state, { name, place }] = [this.#shown, currentState(), box.frame];
    if (tree.costs.total === 0) return void fill(this.status, "No samples here.");
    const { unit } = kindOf(state);
    // A difference is stored per request of the whole mix, and shown per request of the chosen endpoint.
    const weight = report.weights?.find(([endpoint]) => endpoint === state.endpoint)?.[1] ?? 1;
    /** @param {string} title @param {boolean} isSelf */
    const figure = (title, isSelf) => {
      const [after, before] = (sides ?? [tree.costs]).slice(0, 2).map((costs) => box.cost(costs, isSelf) / weight);
      if (!sides) return element("span", null, `${title} ${amount(after, unit)} (${percent(after, tree.costs.total)})`);
      return (
        after + before > 0 &&
        element("span", null, `${title} ${amount(before, unit)} → ${amount(after, unit)} (${ratio(before, after)})`)
      );
    };
    const method = this.#inMethods(box);
    const heading = [
      element("b", null, name),
      " ",
      place && element("code", { class: "muted" }, place),
      " ",
      method && link(method, "Callers and source"),
    ];
    fill(
      this.status,
      heading,
      element("br", null),
      figure("Total", false),
      " ",
      figure("Self", true),
      waits && splitLegend(box.split(false)),
    );
  }
}
