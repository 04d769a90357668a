// Draws a tree as a flame graph with its root at the top, and lets the mouse and the keyboard move through it.

/** @import { Box } from "./tree.js" */
import { onKeys, style } from "./dom.js";
import { sum } from "./format.js";
import { Surface, drawText } from "./surface.js";

const [FLAME_ROW, FLAME_MARGIN] = [20, 6];

/** @typedef {{ box: Box, x: number, width: number }} Placed */
/**
 * Fills a box's rectangle.
 * @typedef {(context: CanvasRenderingContext2D, box: Box, area: [number, number, number, number]) => void} Painter
 */

/**
 * A narrow box drops the namespace, since the end of a name says most.
 * @param {Box} box
 * @param {number} width
 */
function captionOf(box, width) {
  const { name, place, kind } = box.frame;
  // The method that Rails compiles a template into only repeats its path.
  if (name.includes("_app_views_") && place)
    return place
      .split("/")
      .slice(width > 300 ? -2 : -1)
      .join("/");
  const withPlace = kind === "app" ? `${name}  ·  ${place.split("/").pop()}` : name;
  return [withPlace, name].find((text) => text.length * 6.2 < width) ?? name.replace(/^block .*?in |(\w+::)+/g, "");
}

export class FlameGraph {
  /** @type {Placed[][]} */
  #rows = [];
  /**
   * By depth: the room of the boxes that are too thin to draw.
   * @type {{ x: number, width: number }[][]}
   */
  #slivers = [];
  #laidOutFor = 0;
  /**
   * From the root to the box that fills the width.
   * @type {Box[]}
   */
  #path = [];
  /**
   * The keyboard's place.
   * @type {Box | undefined}
   */
  cursor;

  /**
   * @param {string} id
   * @param {{ painter(): Painter, onPoint(box: Box): void, onZoom(box: Box): void, onOpen(box: Box): void }} view
   */
  constructor(id, view) {
    this.view = view;
    this.surface = new Surface(id, "Flame graph. Arrow keys move, Enter zooms and Escape resets.", () => this.draw());
    /** @param {Box | undefined} box */
    const point = (box) => box && view.onPoint(box);
    /** @param {Box | undefined} box */
    const zoom = (box) => box && view.onZoom(box);
    const { canvas, box } = this.surface;
    canvas.onmousemove = (event) => point(this.#boxAt(event) ?? this.cursor);
    canvas.onmouseleave = () => point(this.cursor);
    canvas.onclick = (event) => zoom(this.#boxAt(event));
    onKeys(box, {
      ArrowUp: () => this.moveTo(this.cursor?.parent),
      ArrowDown: () => this.moveTo(this.cursor && (this.#path[this.cursor.depth + 1] ?? this.cursor.children[0])),
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      Enter: () => zoom(this.cursor),
      Escape: () => zoom(this.#path[0]),
      m: () => this.cursor && view.onOpen(this.cursor),
    });
  }

  /** @param {Box} zoom */
  show(zoom) {
    this.#path = [];
    for (let box = /** @type {Box | null} */ (zoom); box; box = box.parent) this.#path[box.depth] = box;
    this.#laidOutFor = 0;
    this.moveTo(zoom);
    // What it calls is below it, and must not be out of sight.
    this.surface.reveal(zoom.depth * FLAME_ROW, zoom.depth * FLAME_ROW + this.surface.box.clientHeight * 0.75);
  }

  /** @param {Box} box */
  isDrawn(box) {
    return this.#placeOf(box) >= 0;
  }

  /**
   * A box that is not drawn is reached by zooming to it.
   * @param {Box | null | undefined} box
   */
  moveTo(box) {
    if (!box) return;
    if (this.#laidOutFor && !this.isDrawn(box)) return this.view.onZoom(box);
    this.cursor = box;
    this.draw();
    this.surface.reveal(box.depth * FLAME_ROW, (box.depth + 4) * FLAME_ROW);
    this.view.onPoint(box);
  }

  /** @param {number} step */
  #moveAlong(step) {
    if (this.cursor) this.moveTo(this.#rows[this.cursor.depth]?.[this.#placeOf(this.cursor) + step]?.box);
  }

  /** @param {Box} box */
  #placeOf(box) {
    return this.#rows[box.depth]?.findIndex((placed) => placed.box === box) ?? -1;
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const [x, y] = this.surface.point(event);
    return this.#rows[Math.floor((y - FLAME_MARGIN) / FLAME_ROW)]?.find(
      (placed) => x >= placed.x && x < placed.x + placed.width,
    )?.box;
  }

  /** @param {number} width */
  #layOut(width) {
    this.#rows = this.#path.map((box) => [{ box, x: FLAME_MARGIN, width }]);
    this.#slivers = [];
    const scale = width / this.#path[this.#path.length - 1].total;
    for (let row = this.#rows[this.#rows.length - 1]; ; this.#rows.push(row)) {
      row = row.flatMap(({ box, x }) => {
        const wide = box.children.filter((child) => child.total * scale >= 1);
        const placed = wide.map((child) => ({
          box: child,
          x: (x += child.total * scale) - child.total * scale,
          width: child.total * scale,
        }));
        const rest = sum(box.children.slice(wide.length).map((child) => child.total)) * scale;
        if (rest >= 2) (this.#slivers[box.depth + 1] ??= []).push({ x, width: rest });
        return placed;
      });
      if (row.length === 0) break;
    }
    this.#laidOutFor = width;
  }

  draw() {
    const { box: frame } = this.surface;
    if (this.#path.length === 0 || !this.surface.isVisible) return;
    const fullWidth = frame.clientWidth - 2 * FLAME_MARGIN;
    if (this.#laidOutFor !== fullWidth) this.#layOut(fullWidth);
    const context = this.surface.begin(
      Math.max(this.#rows.length, this.#slivers.length) * FLAME_ROW + 2 * FLAME_MARGIN,
    );
    const [paint, text] = [this.view.painter(), style("text")];
    const first = Math.max(0, Math.floor(frame.scrollTop / FLAME_ROW) - 1);
    for (const { box, x, width } of this.#rows.slice(first, first + frame.clientHeight / FLAME_ROW + 3).flat()) {
      const y = FLAME_MARGIN + box.depth * FLAME_ROW;
      context.globalAlpha = box.depth < this.#path.length - 1 ? 0.55 : 1;
      paint(context, box, [x, y, Math.max(width - 1, 0.6), FLAME_ROW - 1]);
      context.fillStyle = context.strokeStyle = text;
      if (width > 28) drawText(context, captionOf(box, width), [x + 5, y + FLAME_ROW / 2 - 1, width - 10]);
      if (box === this.cursor && box.depth > 0) context.strokeRect(x + 0.5, y + 0.5, width - 2, FLAME_ROW - 2);
    }
    const [faded, muted] = [style("faded"), style("muted")];
    context.globalAlpha = 1;
    this.#slivers.forEach((row, depth) =>
      row.forEach(({ x, width }) => {
        context.fillStyle = faded;
        context.fillRect(x, FLAME_MARGIN + depth * FLAME_ROW, width - 1, FLAME_ROW - 1);
        context.fillStyle = muted;
        if (width > 110)
          drawText(context, "(too thin to draw)", [x + 5, FLAME_MARGIN + (depth + 0.5) * FLAME_ROW - 1, width - 10]);
      }),
    );
  }
}
