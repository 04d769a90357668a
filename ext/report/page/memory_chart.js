// Charts of sizes over time.

/** @import { ProcessMemory } from "./types" */
import { legend } from "./bars.js";
import { attributed, element, fill, onKeys } from "./dom.js";
import { bytes, clamp, clock, sum } from "./format.js";

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Element[]} children */
const shape = (tag, attributes, children = []) =>
  fill(attributed(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);

/**
 * Each time's place from 0 to 100.
 * @param {number[]} times
 */
const placesOf = (times) => times.map((ms) => (100 * (ms - times[0])) / (times[times.length - 1] - times[0] || 1));

/**
 * Stacks the layers from the bottom up. A single moment fills the width.
 * @param {number[]} times
 * @param {{ colour: string, sizes: number[] }[]} layers
 * @param {number} highest
 */
export function areas(times, layers, highest) {
  const tops = times.map(() => 0);
  const polygons = layers.map(({ colour, sizes }) => {
    const points = placesOf(times).map((x, at) => [x, 100 - (100 * (tops[at] += sizes[at])) / (highest || 1)]);
    return shape("polygon", {
      style: `fill:${colour}`,
      points: `0,100 ${points.join(" ")} 100,${points[points.length - 1][1]} 100,100`,
    });
  });
  return shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    polygons.reverse(),
  );
}

/**
 * The RSS in its parts. The pointer and the arrow keys choose the moment whose figures it gives.
 * @param {ProcessMemory} process
 */
export function residentChart({ pid, times_ms: times, parts }) {
  const all = parts.map((part, at) => ({ ...part, colour: `var(--part-${at})` }));
  const layers = all.filter(({ sizes }) => sizes.some(Boolean));
  const [totals, places, last] = [
    times.map((_, at) => sum(layers.map(({ sizes }) => sizes[at]))),
    placesOf(times),
    times.length - 1,
  ];
  const [highest, rule, reading] = [
    Math.max(...totals),
    element("i", null),
    element("p", { class: "facts", role: "status" }),
  ];
  const range = {
    role: "slider",
    tabindex: 0,
    "aria-valuemin": 0,
    "aria-valuemax": last,
    "aria-label": `Memory of process ${pid} over time`,
  };
  const plot = element("div", { class: "plot", ...range }, areas(times, layers, highest), rule);
  let chosen = last;
  /** @param {number} at */
  function choose(at) {
    chosen = clamp(at, 0, last);
    const total = `RSS ${bytes(totals[chosen])} at ${clock(times[chosen]).slice(0, 8)} UTC`;
    attributed(plot, { "aria-valuenow": chosen, "aria-valuetext": total });
    rule.style.left = `${places[chosen]}%`;
    fill(
      reading,
      element("b", null, total),
      legend(layers.map(({ colour, name, sizes }) => [colour, `${name} ${bytes(sizes[chosen])}`])),
    );
  }
  plot.onpointermove = plot.onpointerdown = (event) => {
    const { left, width } = plot.getBoundingClientRect();
    const distances = places.map((place) => Math.abs(place - (100 * (event.clientX - left)) / width));
    choose(distances.indexOf(Math.min(...distances)));
  };
  onKeys(plot, {
    ArrowLeft: () => choose(chosen - 1),
    ArrowRight: () => choose(chosen + 1),
    Home: () => choose(0),
    End: () => choose(last),
  });
  choose(last);
  /** @param {string} name @param {string[]} marks */
  const axis = (name, marks) =>
    element(
      "div",
      { class: name },
      marks.map((mark) => element("span", null, mark)),
    );
  const moments = [...new Set([0, last])].map((at) => clock(times[at]).slice(0, 8));
  return [
    element(
      "div",
      { class: "history" },
      axis("sizes", [highest, highest / 2, 0].map(bytes)),
      plot,
      axis("times", moments),
    ),
    reading,
  ];
}
