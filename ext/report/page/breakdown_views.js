// The views that are tables of one endpoint's samples: its operations, its waits and its exceptions.

/** @import { Content, State, View } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { selectionOf } from "./address.js";
import { splitLegend, wallOf } from "./bars.js";
import { breakdownCard, operationCards, waitsCard } from "./breakdown.js";
import { endpointControl, filterChips, toolbar } from "./controls.js";
import { WALL_TIME } from "./data.js";
import { element, fill, note } from "./dom.js";
import { time } from "./format.js";
import { outlineOf } from "./outline.js";
import { Tree } from "./tree.js";

/**
 * @param {HTMLElement} panel
 * @param {Stacks} stacks
 * @param {(selection: State) => Content[]} cards
 * @param {(state: State) => State} withDefaults
 * @returns {View}
 */
function tablesView(panel, stacks, cards, withDefaults = (state) => state) {
  const controls = toolbar([
    endpointControl(`${panel.id.slice("view-".length)}-endpoint`, stacks.endpoints),
    filterChips(),
  ]);
  const body = element("div", { class: "contents" });
  fill(panel, controls.node, body);
  return {
    show(state) {
      controls.show(withDefaults(state));
      const present = cards(selectionOf(withDefaults(state))).filter(Boolean);
      fill(body, present.length > 0 ? present : note("None here."));
    },
  };
}

/** @param {HTMLElement} panel @param {Stacks} stacks */
export const operationsView = (panel, stacks) =>
  tablesView(panel, stacks, (selection) => operationCards(stacks, selection));

/** @param {HTMLElement} panel @param {Stacks} stacks */
export function exceptionsView(panel, stacks) {
  const words = { title: "Raised, rescued or not", heading: "Class", key: "exception type" };
  return tablesView(panel, stacks, (selection) => [
    breakdownCard(stacks, { ...selection, type: "exception-samples" }, words),
  ]);
}

/**
 * It opens on the requests, since idle threads wait more than all of those.
 * @param {HTMLElement} panel
 * @param {Stacks} stacks
 */
export function waitsView(panel, stacks) {
  /** @param {State} selection */
  function cards(selection) {
    const split = new Tree(outlineOf(stacks, false), stacks.costs({ ...selection, type: WALL_TIME }), false).root.split(
      false,
    );
    const total = element("b", null, `Wall time ${time(wallOf(split))}`);
    return [
      wallOf(split) > 0 && element("p", { class: "facts" }, total, splitLegend(split)),
      waitsCard(stacks, selection),
    ];
  }
  return tablesView(panel, stacks, cards, (state) => ({
    ...state,
    scope: state.scope || (stacks.endpoints.length > 1 ? "requests" : ""),
  }));
}
