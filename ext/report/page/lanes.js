// Draws one lane for each thread, under an axis. Positions are milliseconds since the start of the first slot.

/** @import { Packed } from "./types" */
import { style } from "./dom.js";
import { clamp, clock } from "./format.js";
import { Surface, drawText } from "./surface.js";

const [BAND, AXIS, GUTTER, TITLE] = [30, 26, 230, 16];
const AXIS_STEPS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];

/**
 * A run is a stretch of equal slots, and a lane's are those from `first` up to `last`.
 * @typedef {Packed["timeline"]["lanes"][number] & { title: string, first: number, last: number }} Lane
 */
/** @typedef {{ lane: number, at: number }} Spot */
/**
 * @typedef {object} Scene
 * @property {Lane[]} lanes
 * @property {number} from
 * @property {number} to
 * @property {Spot} cursor
 * @property {string} [endpoint] The others are drawn faintly.
 * @property {{ lane: Lane, from: number, to: number }} [marked]
 * @property {number} [dragStart]
 */

export class Lanes {
  /**
   * They stay while only the cursor moves.
   * @type {{ key: string, byLane: Map<Lane, OffscreenCanvas> }}
   */
  #pictures = { key: "", byLane: new Map() };

  /** @param {Packed} packed @param {() => Scene} scene */
  constructor({ timeline, numbers }, scene) {
    this.timeline = timeline;
    this.scene = scene;
    this.runs = {
      first: numbers.run_first,
      slots: numbers.run_slots,
      endpoint: numbers.run_endpoint,
      place: numbers.run_place,
    };
    /** For each activity, its percentage of each run. */
    this.shares = timeline.activities.map((_, at) => numbers[`run_share_${at}`]);
    const hasProcesses = new Set(timeline.lanes.map((lane) => lane.pid)).size > 1;
    let last = 0;
    /** @type {Lane[]} */
    this.all = timeline.lanes.map((lane) => {
      return {
        ...lane,
        title: hasProcesses ? `${lane.pid}  ·  ${lane.name}` : lane.name,
        first: last,
        last: (last += lane.runs),
      };
    });
    this.length = Math.max(
      timeline.slot_ms,
      ...this.all.map((lane) => (lane.runs > 0 ? this.#endOf(lane.last - 1) : 0)),
    );
    this.surface = new Surface(
      "timeline-scroll",
      "Timeline. Arrow keys move, plus and minus zoom, and Escape resets.",
      () => this.draw(),
    );
  }

  /** @param {number} run */
  #startOf(run) {
    return this.runs.first[run] * this.timeline.slot_ms;
  }

  /** @param {number} run */
  #endOf(run) {
    return this.#startOf(run) + this.runs.slots[run] * this.timeline.slot_ms;
  }

  /** @param {Lane} lane @param {number} at */
  runAt(lane, at) {
    for (let run = lane.first; run < lane.last && this.#startOf(run) <= at; run++)
      if (at < this.#endOf(run)) return run;
    return undefined;
  }

  /** In a narrow window each title is above its lane, and not beside it. */
  get geometry() {
    const [{ clientWidth }, { from, to }] = [this.surface.box, this.scene()];
    const [left, row] = clientWidth < 640 ? [8, BAND + TITLE] : [GUTTER, BAND];
    const width = Math.max(1, clientWidth - left - 12);
    return { left, row, width, scale: width / (to - from) };
  }

  /** @param {MouseEvent} event @returns {Spot} */
  spotAt(event) {
    const [[x, y], { left, row, scale }, { lanes, from, to }] = [
      this.surface.point(event),
      this.geometry,
      this.scene(),
    ];
    return {
      lane: clamp(Math.floor((y - AXIS) / row), 0, lanes.length - 1),
      at: clamp(from + (x - left) / scale, from, to),
    };
  }

  /** @param {number} lane */
  reveal(lane) {
    const { row } = this.geometry;
    this.surface.reveal(lane * row, AXIS + (lane + 1) * row);
  }

  /**
   * For each pixel, the amount of each activity in the chosen endpoint, and then in the others.
   * @param {Lane} lane
   */
  #pixels(lane) {
    const [{ width, scale }, { from, endpoint }, { shares }] = [this.geometry, this.scene(), this];
    const sums = new Float32Array(width * 2 * shares.length);
    for (let run = lane.first; run < lane.last; run++) {
      const [left, right] = [
        clamp((this.#startOf(run) - from) * scale, 0, width),
        clamp((this.#endOf(run) - from) * scale, 0, width),
      ];
      const isFaint = Boolean(endpoint) && this.timeline.names[this.runs.endpoint[run]] !== endpoint;
      for (let x = Math.floor(left); x < right; x++) {
        const [cover, first] = [Math.min(right, x + 1) - Math.max(left, x), (2 * x + Number(isFaint)) * shares.length];
        for (let at = 0; at < shares.length; at++) sums[first + at] += shares[at][run] * cover;
      }
    }
    return sums;
  }

  /** @param {Lane} lane @param {string[]} colours */
  #picture(lane, colours) {
    const [sums, { width }, parts] = [this.#pixels(lane), this.geometry, 2 * colours.length];
    const picture = new OffscreenCanvas(width, BAND - 6);
    const context = /** @type {OffscreenCanvasRenderingContext2D} */ (picture.getContext("2d"));
    // Short waits are sampled, so the parts of a pixel add up to its time only on average.
    const [wholes, tops] = [new Float32Array(width), new Float32Array(width).fill(picture.height)];
    for (let at = 0; at < sums.length; at++) wholes[Math.floor(at / parts)] += sums[at];
    for (let part = 0; part < parts; part++) {
      Object.assign(context, {
        globalAlpha: part < colours.length ? 1 : 0.18,
        fillStyle: colours[part % colours.length],
      });
      for (let x = 0; x < width; x++) {
        const height = (picture.height * sums[x * parts + part]) / wholes[x];
        if (height > 0) context.fillRect(x, (tops[x] -= height), 1, height);
      }
    }
    return picture;
  }

  draw() {
    if (!this.surface.isVisible) return;
    const [{ box }, { lanes, from, to, cursor, endpoint, marked, dragStart }] = [this.surface, this.scene()];
    const context = this.surface.begin(AXIS + lanes.length * this.geometry.row + 6);
    const [{ left, row, width, scale }, colours, text] = [
      this.geometry,
      this.timeline.activities.map(style),
      style("text"),
    ];
    /** @param {number} at */
    const x = (at) => left + (clamp(at, from, to) - from) * scale;
    const key = JSON.stringify([from, to, width, endpoint, colours]);
    if (this.#pictures.key !== key) this.#pictures = { key, byLane: new Map() };
    context.imageSmoothingEnabled = false;
    lanes.forEach((lane, at) => {
      const bottom = AXIS + (at + 1) * row - 3;
      if (bottom < box.scrollTop || bottom - row > box.scrollTop + box.clientHeight) return;
      const picture = this.#pictures.byLane.get(lane) ?? this.#picture(lane, colours);
      this.#pictures.byLane.set(lane, picture);
      context.drawImage(picture, left, bottom - picture.height);
      context.fillStyle = style(at === cursor.lane ? "accent" : "text");
      drawText(context, lane.title, row > BAND ? [left, bottom - BAND - 3, width] : [12, bottom - 12, left - 24]);
      Object.assign(context, { strokeStyle: text, lineWidth: 2 });
      if (marked?.lane === lane)
        context.strokeRect(x(marked.from), bottom - BAND + 5, x(marked.to) - x(marked.from), BAND - 4);
    });
    context.fillStyle = text;
    context.fillRect(x(cursor.at), AXIS, 1, lanes.length * row);
    context.globalAlpha = 0.2;
    if (dragStart !== undefined) context.fillRect(x(dragStart), AXIS, x(cursor.at) - x(dragStart), lanes.length * row);
    context.globalAlpha = 1;
    this.#drawAxis(context, x);
  }

  /** @param {CanvasRenderingContext2D} context @param {(at: number) => number} x */
  #drawAxis(context, x) {
    const [{ scrollTop: top, clientWidth: width }, { from, to }, start] = [
      this.surface.box,
      this.scene(),
      this.timeline.start_ms,
    ];
    context.fillStyle = style("surface");
    context.fillRect(0, top, width, AXIS);
    const least = 110 / this.geometry.scale;
    const step = AXIS_STEPS.find((step) => step >= least) ?? Math.ceil(least / 36e5) * 36e5;
    context.fillStyle = style("muted");
    for (let ms = Math.ceil((start + from) / step) * step; ms < start + to; ms += step) {
      const text = clock(ms).slice(0, step < 1e3 ? 12 : 8);
      context.fillRect(x(ms - start), top + 7, 1, AXIS - 8);
      if (x(ms - start) + 5 + context.measureText(text).width < width)
        context.fillText(text, x(ms - start) + 5, top + AXIS / 2);
    }
  }
}
