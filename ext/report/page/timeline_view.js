// The timeline with its controls, its status line, and the slow request that it marks.

/** @import { Packed, State } from "./types" */
/** @import { Scene, Spot } from "./lanes.js" */
import { change, link } from "./address.js";
import { ACTIVITIES, colourOf, gvlCaveat, legend, splitLegend, wallOf } from "./bars.js";
import { checkbox, endpointControl, toolbar } from "./controls.js";
import { requestOf } from "./data.js";
import { button, element, fill, onKeys } from "./dom.js";
import { clamp, clock, time } from "./format.js";
import { Lanes } from "./lanes.js";
import { inRequests, requestFacts, requestTitle } from "./slowest.js";
import { keyHints } from "./surface.js";

const FEW_LANES = 6;

export class TimelineView {
  /** @type {Scene} */
  #scene = { lanes: [], from: 0, to: 1, cursor: { lane: 0, at: 0 } };
  #range = element("span", { id: "timeline-range", class: "push muted" });
  #request = element("section", { id: "timeline-request", class: "card" });
  #status = element("p", { id: "timeline-status", class: "status", role: "status" });

  /** @param {HTMLElement} panel @param {Packed} packed */
  constructor(panel, packed) {
    const { names, activities, has_dropped_lanes: hasDropped } = (this.timeline = packed.timeline);
    this.lanes = new Lanes(packed, () => this.#scene);
    this.focus = this.lanes.surface.box;
    const [zoomIn, zoomOut] = [0.5, 2].map((factor) => () => this.#zoom(factor));
    const reset = () => change({ from: undefined, to: undefined, request: undefined });
    this.widening = [
      button("Zoom out", zoomOut, { id: "timeline-out" }),
      button("Reset", reset, { id: "timeline-reset" }),
    ];
    const endpoints = [...new Set(this.lanes.runs.endpoint)].map((at) => names[at]).sort();
    const idle = checkbox(
      "timeline-idle",
      "Show idle threads",
      (state) => this.#showsIdle(state),
      (isOn) => ({ idle: isOn ? "shown" : "hidden" }),
    );
    const buttons = [button("Zoom in", zoomIn, { id: "timeline-in" }), ...this.widening];
    this.toolbar = toolbar([endpointControl("timeline-endpoint", endpoints, false), idle, ...buttons, this.#range]);
    const colours = legend(activities.map((key) => [colourOf(key), ACTIVITIES[key]]));
    const legends = element(
      "span",
      { id: "timeline-legend", class: "legends" },
      colours,
      gvlCaveat(),
      hasDropped && "Only the busiest threads are shown",
    );
    const hints = keyHints([
      ["Drag", "zoom"],
      ["←↑↓→", "move"],
      ["+ −", "zoom"],
      ["Esc", "reset"],
    ]);
    fill(
      panel,
      this.toolbar.node,
      this.#request,
      this.focus,
      this.#status,
      element("div", { class: "foot" }, legends, hints),
    );
    panel.classList.add("tool");
    /** @param {number} lanes @param {number} steps */
    const move = (lanes, steps) => () => this.#move(lanes, steps);
    const arrows = { ArrowLeft: move(0, -1), ArrowRight: move(0, 1), ArrowUp: move(-1, 0), ArrowDown: move(1, 0) };
    onKeys(this.focus, { ...arrows, "+": zoomIn, "=": zoomIn, "-": zoomOut });
    onKeys(panel, { Escape: reset });
    this.#listenToPointer();
  }

  #listenToPointer() {
    const { lanes } = this;
    const { canvas } = lanes.surface;
    canvas.onpointerdown = (event) => {
      this.#scene.dragStart = lanes.spotAt(event).at;
      canvas.setPointerCapture(event.pointerId);
      this.#point(lanes.spotAt(event));
    };
    canvas.onpointermove = (event) => this.#point(lanes.spotAt(event));
    canvas.onpointercancel = () => (this.#scene.dragStart = undefined);
    canvas.onpointerup = (event) => {
      const { at } = lanes.spotAt(event);
      const [from, to] = [this.#scene.dragStart ?? at, at].sort((a, b) => a - b);
      this.#scene.dragStart = undefined;
      if ((to - from) * lanes.geometry.scale > 5) this.#setRange(from, to);
    };
  }

  /** @param {State} state */
  #showsIdle({ idle }) {
    return idle ? idle === "shown" : this.lanes.all.length <= FEW_LANES;
  }

  /**
   * The nearest range that lies within the run, and is not too short to draw.
   * @param {number} from
   * @param {number} to
   */
  #fitted(from, to) {
    const span = Math.min(this.lanes.length, Math.max(to - from, 8 * this.timeline.slot_ms));
    const start = clamp((from + to - span) / 2, 0, this.lanes.length - span);
    return [start, start + span];
  }

  /** @param {State} state */
  #markOf(state) {
    const request = requestOf(state);
    const lane = this.lanes.all.find((lane) => lane.pid === request?.pid && lane.id === request.thread);
    const from = (request?.start_ms ?? 0) - this.timeline.start_ms;
    return request && lane && { lane, from, to: from + wallOf(request.split) / 1e6 };
  }

  /** @param {State} state */
  show(state) {
    const [{ all, length }, request, marked, last] = [this.lanes, requestOf(state), this.#markOf(state), this.#scene];
    const least = this.#showsIdle(state) ? 0 : Math.max(...all.map((lane) => lane.busy)) / 100;
    const lanes = all.filter((lane) => lane.busy >= least || lane === marked?.lane);
    const asked = [state.from, state.to].map((ms) => parseFloat(ms ?? ""));
    const around = marked ? [1.5 * marked.from - marked.to / 2, 1.5 * marked.to - marked.from / 2] : [0, length];
    const [from, to] = this.#fitted(.../** @type {[number, number]} */ (asked.every(Number.isFinite) ? asked : around));
    const isNewMark = marked && (marked.lane !== last.marked?.lane || marked.from !== last.marked.from);
    const lane = Math.max(0, lanes.indexOf(isNewMark ? marked.lane : last.lanes[last.cursor.lane]));
    const at = isNewMark ? (marked.from + marked.to) / 2 : last.lanes.length > 0 ? last.cursor.at : length / 2;
    this.#scene = { lanes, from, to, marked, endpoint: request ? undefined : state.endpoint, cursor: last.cursor };

    this.toolbar.show(state);
    this.widening.forEach((node, at) => (node.disabled = to - from >= length && !(at > 0 && request)));
    const slot = time(this.timeline.slot_ms * 1e6);
    fill(
      this.#range,
      `${time((to - from) * 1e6)} from ${clock(this.timeline.start_ms + from)} UTC, in slots of ${slot}`,
    );
    const heading = request && element("h2", null, link(inRequests(request), requestTitle(request)));
    const unseen = !marked && element("p", { class: "note" }, "The timeline has no samples of its thread.");
    fill(this.#request, request && [heading, requestFacts(request), unseen]).hidden = !request;
    this.#point({ lane, at: clamp(at, from, to) });
    this.lanes.reveal(lane);
  }

  /** @param {number} from @param {number} to @param {string} [gesture] */
  #setRange(from, to, gesture) {
    const [start, end] = this.#fitted(from, to).map((ms) => String(Math.round(ms * 1000) / 1000));
    change({ from: start, to: end }, gesture);
  }

  /** @param {number} factor */
  #zoom(factor) {
    const {
      from,
      to,
      cursor: { at },
    } = this.#scene;
    this.#setRange(at - (at - from) * factor, at + (to - at) * factor);
  }

  /** @param {number} rows @param {number} steps */
  #move(rows, steps) {
    const { lanes, from, to, cursor } = this.#scene;
    const at = clamp(cursor.at + steps * Math.max((to - from) / 50, this.timeline.slot_ms), 0, this.lanes.length);
    const shift = at - clamp(at, from, to);
    if (shift !== 0) this.#setRange(from + shift, to + shift, "scroll");
    this.#point({ lane: clamp(cursor.lane + rows, 0, lanes.length - 1), at });
    this.lanes.reveal(this.#scene.cursor.lane);
  }

  /** @param {Spot} cursor */
  #point(cursor) {
    this.#scene.cursor = cursor;
    const [{ names, activities, start_ms: start }, { runs, shares }] = [this.timeline, this.lanes];
    const lane = this.#scene.lanes[cursor.lane];
    const run = this.lanes.runAt(lane, cursor.at);
    const heading = [
      element("b", null, lane.title),
      element("span", { class: "muted" }, `${clock(start + cursor.at)} UTC`),
    ];
    if (run === undefined) fill(this.#status, heading, "No sample here.");
    else {
      const split = splitLegend(
        Object.fromEntries(activities.map((key, at) => [key, shares[at][run]])),
        (share) => `${share}%`,
      );
      const [endpoint, place] = [
        names[runs.endpoint[run]],
        element("code", { class: "muted" }, names[runs.place[run]]),
      ];
      fill(this.#status, heading, split, element("br", null), endpoint && element("span", null, endpoint), place);
    }
    this.lanes.draw();
  }
}
