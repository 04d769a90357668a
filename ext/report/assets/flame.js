// Draws a tree as a flame graph with its root at the top, and lets the mouse and the keyboard move through it.

const FLAME_ROW = 20;
const FLAME_MARGIN = 6;

class FlameGraph {
  // `palette` returns a function from a node to its colour. `onPoint` is told which node is pointed at.
  constructor(box, { palette, onPoint }) {
    Object.assign(this, { palette, onPoint, rows: [], root: null });
    this.surface = new Surface(box, () => this.draw());
    const { canvas } = this.surface;
    canvas.onmousemove = (event) => onPoint(this.nodeAt(event) ?? this.cursor);
    canvas.onmouseleave = () => onPoint(this.cursor);
    canvas.onclick = (event) => this.zoomTo(this.nodeAt(event));
    onKeys(box, {
      ArrowUp: () => this.moveTo(this.cursor.parent),
      ArrowDown: () => this.moveTo(this.zoomPath()[this.cursor.depth + 1] ?? this.cursor.children[0]),
      ArrowLeft: () => this.moveAlong(-1),
      ArrowRight: () => this.moveAlong(1),
      Enter: () => this.zoomTo(this.cursor),
      Escape: () => this.zoomTo(this.root),
    });
  }

  show(root) {
    this.root = root;
    this.zoomTo(root);
  }

  zoomPath() {
    const path = [];
    for (let node = this.zoom; node; node = node.parent) path[node.depth] = node;
    return path;
  }

  zoomTo(node) {
    if (!node) return;
    this.zoom = node;
    this.laidOutFor = null;
    this.moveTo(node);
    // What it calls is below it, and must not be out of sight.
    this.surface.reveal(node.depth * FLAME_ROW, node.depth * FLAME_ROW + this.surface.box.clientHeight * 0.75);
  }

  moveTo(node) {
    if (!node) return;
    this.cursor = node;
    this.draw();
    // A node too thin to be drawn is reached by zooming to it.
    if (this.surface.isVisible && node !== this.zoom && !this.boxOf(node)) return this.zoomTo(node);
    this.surface.reveal(node.depth * FLAME_ROW, (node.depth + 4) * FLAME_ROW);
    this.onPoint(node);
  }

  moveAlong(step) {
    const row = this.rows[this.cursor.depth] ?? [];
    this.moveTo(row[row.indexOf(this.boxOf(this.cursor)) + step]?.node);
  }

  boxOf(node) {
    return this.rows[node.depth]?.find((box) => box.node === node);
  }

  nodeAt(event) {
    const [x, y] = this.surface.point(event);
    return this.rows[Math.floor((y - FLAME_MARGIN) / FLAME_ROW)]?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  layOut(width) {
    this.rows = this.zoomPath().map((node) => [{ node, x: FLAME_MARGIN, width }]);
    const scale = width / this.zoom.total[0];
    for (let row = this.rows.at(-1); ; this.rows.push(row)) {
      row = row.flatMap((box) => {
        let end = box.x;
        const wide = box.node.children.filter((node) => node.total[0] * scale >= 1);
        return wide.map((node) => ({ node, x: end, width: node.total[0] * scale, end: (end += node.total[0] * scale) }));
      });
      if (row.length === 0) break;
    }
    this.laidOutFor = width;
  }

  draw() {
    const { box } = this.surface;
    if (!this.root || !this.surface.isVisible) return;
    const width = box.clientWidth - 2 * FLAME_MARGIN;
    if (this.laidOutFor !== width) this.layOut(width);
    const context = this.surface.begin(this.rows.length * FLAME_ROW + 2 * FLAME_MARGIN);
    const [colourOf, text] = [this.palette(), style("text")];
    const first = Math.max(0, Math.floor(box.scrollTop / FLAME_ROW) - 1);
    for (const row of this.rows.slice(first, first + box.clientHeight / FLAME_ROW + 3)) {
      for (const { node, x, width } of row) {
        const y = FLAME_MARGIN + node.depth * FLAME_ROW;
        context.globalAlpha = node.depth < this.zoom.depth ? 0.55 : 1;
        context.fillStyle = colourOf(node);
        context.fillRect(x, y, Math.max(width - 1, 0.6), FLAME_ROW - 1);
        context.fillStyle = context.strokeStyle = text;
        if (width > 28) drawText(context, this.caption(node.frame, width), x + 5, y + FLAME_ROW / 2, width - 10);
        if (node === this.cursor && node !== this.root) context.strokeRect(x + 0.5, y + 0.5, width - 2, FLAME_ROW - 2);
      }
    }
  }

  // A narrow box drops the namespace, since the end of a name says most.
  caption({ name, place, kind }, width) {
    // The method that Rails compiles a template into only repeats its path.
    if (name.includes("_app_views_") && place) return place.split("/").slice(width > 300 ? -2 : -1).join("/");
    const withPlace = kind === "app" ? `${name}  ·  ${place.split("/").pop()}` : name;
    return [withPlace, name].find((text) => text.length * 6.2 < width) ?? name.replace(/^block .*?in |(\w+::)+/g, "");
  }
}
