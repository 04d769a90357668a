// What a thread can be doing, each with its one colour and title, and the bars and legends that are made of those.

/** @import { Split } from "./types" */
import { report } from "./data.js";
import { element } from "./dom.js";
import { percent, sum, time } from "./format.js";

/**
 * By the key that the data and the style sheet use, in the order in which they are stacked.
 * @type {Record<string, string>}
 */
export const ACTIVITIES = {
  cpu: "CPU",
  gc: "GC",
  gvl: "GVL wait",
  core: "Wait for a core",
  stall: "Asleep with the GVL",
  lock: "Lock or join",
  pool: "Connection pool",
  network: "Network",
  io: "File or pipe",
  process: "Child process",
  queue: "Queue or condition",
  sleep: "Sleep",
  other: "Other waiting",
  idle: "Idle",
};

/** @param {string} key */
export const colourOf = (key) => `var(--${key})`;

/** @param {string} colour */
export const swatch = (colour) => element("i", { class: "swatch", style: `background:${colour}` });

/** @param {[colour: string, title: string][]} entries */
export function legend(entries) {
  return element(
    "span",
    { class: "legend" },
    entries.map(([colour, title]) => element("span", null, swatch(colour), title)),
  );
}

/**
 * The activities that have any time, in their order.
 * @param {Split[]} splits
 */
export const activitiesIn = (splits) => Object.keys(ACTIVITIES).filter((key) => splits.some((split) => split[key] > 0));

/** @param {Split[]} splits */
export const activityLegend = (splits) => legend(activitiesIn(splits).map((key) => [colourOf(key), ACTIVITIES[key]]));

/**
 * A legend with the figures in it.
 * @param {Split} split
 * @param {(value: number) => string} spell
 */
export function splitLegend(split, spell = time) {
  return legend(activitiesIn([split]).map((key) => [colourOf(key), `${ACTIVITIES[key]} ${spell(split[key])}`]));
}

/** For wherever samples say what a thread waited for. */
export const gvlCaveat = () =>
  report.hides_gvl_waits &&
  element("span", { class: "note" }, "Waits for the GVL were not recorded, so the other waits include them.");

/** @param {Split} split */
export const wallOf = (split) => sum(Object.values(split));

/** @param {number} value @param {number} whole @param {string} key */
const stretch = (value, whole, key) =>
  element("i", { style: `width:${percent(value, whole)};background:${colourOf(key)}` });

/**
 * Repeats a figure that stands beside it.
 * @param {number} value
 * @param {number} whole
 * @param {string} key
 */
export const bar = (value, whole, key) =>
  element("div", { class: "bar", "aria-hidden": true }, stretch(value, whole, key));

/**
 * Its figures show while it is pointed at, touched or has the keyboard.
 * @param {Split} split
 * @param {number} whole
 */
export function splitBar(split, whole) {
  const keys = activitiesIn([split]);
  const label = keys.map((key) => `${ACTIVITIES[key]} ${time(split[key])}`).join(", ");
  const parts = element(
    "div",
    { class: "bar" },
    keys.map((key) => stretch(split[key], whole, key)),
  );
  return element("div", { class: "split", role: "img", tabindex: 0, "aria-label": label }, parts, splitLegend(split));
}
