// A canvas that covers only the visible part of a scrolling box, so that its content may be of any height.

import { element, style } from "./dom.js";
import { clamp, printable } from "./format.js";

export class Surface {
  canvas = element("canvas", null);
  #content = element("div", null, this.canvas);
  /** The size and the theme of the last drawing. */
  #drawnFor = "";

  /** @param {string} id @param {string} label @param {() => void} draw */
  constructor(id, label, draw) {
    this.box = element(
      "div",
      { id, class: "surface", tabindex: 0, role: "application", "aria-label": label },
      this.#content,
    );
    this.box.addEventListener("scroll", draw);
    new ResizeObserver(() => this.#drawnFor === this.#setting() || draw()).observe(this.box);
    document.addEventListener("themechange", draw);
  }

  get isVisible() {
    return this.box.clientWidth > 0;
  }

  #setting() {
    return [this.box.clientWidth, this.box.clientHeight, document.documentElement.dataset.theme].join();
  }

  /**
   * Returns a cleared context in the coordinates of the content.
   * @param {number} contentHeight
   */
  begin(contentHeight) {
    const { box, canvas } = this;
    this.#content.style.height = `${contentHeight}px`;
    const [width, height, scale] = [box.clientWidth, box.clientHeight, devicePixelRatio];
    this.#drawnFor = this.#setting();
    Object.assign(canvas, { width: width * scale, height: height * scale });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(scale, 0, 0, scale, 0, -box.scrollTop * scale);
    context.font = `12px ${style("sans")}`;
    context.textBaseline = "middle";
    return context;
  }

  /** @param {MouseEvent} event */
  point(event) {
    const corner = this.canvas.getBoundingClientRect();
    return [event.clientX - corner.left, event.clientY - corner.top + this.box.scrollTop];
  }

  /** @param {number} top @param {number} bottom */
  reveal(top, bottom) {
    this.box.scrollTop = clamp(this.box.scrollTop, bottom - this.box.clientHeight, top);
  }
}

/**
 * Draws as much of a text as fits.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {[x: number, y: number, width: number]} room
 */
export function drawText(context, text, [x, y, width]) {
  let shown = printable(text);
  const full = context.measureText(shown).width;
  if (full > width) {
    const length = Math.floor((shown.length * width) / full) - 2;
    if (length < 2) return;
    shown = `${shown.slice(0, length)}…`;
  }
  context.fillText(shown, x, y, width);
}

/** @param {[keys: string, action: string][]} hints */
export function keyHints(hints) {
  return element(
    "span",
    { class: "keys" },
    hints.map(([keys, action]) => element("span", null, element("kbd", null, keys), ` ${action}`)),
  );
}
