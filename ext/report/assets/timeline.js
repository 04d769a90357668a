// One lane for each thread. Positions are milliseconds since the start of the first slot.

const ACTIVITIES = [["cpu", "CPU"], ["gc", "GC"], ["gvl", "GVL wait"], ["other", "Other waiting"], ["idle", "Idle"]];
const [LANE, AXIS, GUTTER] = [30, 26, 230];
const RUN = 9;
const FEW_LANES = 6;

class TimelineView {
  constructor() {
    const names = ["endpoint", "idle", "in", "out", "reset", "range", "status", "legend", "scroll"];
    const ui = (this.ui = Object.fromEntries(names.map((name) => [name, byId(`timeline-${name}`)])));
    this.data = report.timeline;
    this.allLanes = this.data.lanes.map((lane) => ({ ...lane, runs: this.unpack(lane.runs) }));
    this.length = Math.max(this.data.slot_ms, ...this.allLanes.map((lane) => lane.runs.at(-1)?.end ?? 0));
    this.hasProcesses = new Set(this.allLanes.map((lane) => lane.pid)).size > 1;
    const endpoints = [...new Set(this.allLanes.flatMap((lane) => lane.runs.map((run) => run.endpoint)))].sort();
    const isEndpoints = report.noun === "endpoint";
    const options = endpoints.filter(Boolean).map((name) => element("option", { value: name }, name));
    fill(ui.endpoint, element("option", { value: "" }, isEndpoints ? "All endpoints" : "Everything"), options).hidden = options.length === 0;
    const note = this.data.has_dropped_lanes && element("span", null, "Only the busiest threads are shown");
    fill(ui.legend, legend(ACTIVITIES.map(([key, title]) => [`var(--${key})`, title])), note);

    this.surface = new Surface(ui.scroll, () => this.draw());
    this.focus = ui.scroll;
    ui.idle.checked = this.allLanes.length <= FEW_LANES;
    this.listen();
    this.chooseLanes();
    this.setRange(0, this.length);
  }

  unpack(numbers) {
    const { slot_ms: slot, names } = this.data;
    return Array.from({ length: numbers.length / RUN }, (_, at) => {
      const [first, slots, ...rest] = numbers.slice(at * RUN, (at + 1) * RUN);
      return { start: first * slot, end: (first + slots) * slot, shares: rest.slice(0, 5), endpoint: names[rest[5]], place: names[rest[6]] };
    });
  }

  listen() {
    const { ui, surface } = this;
    ui.idle.onchange = () => this.chooseLanes();
    ui.endpoint.onchange = () => this.draw();
    [ui.in.onclick, ui.out.onclick] = [() => this.zoom(0.5), () => this.zoom(2)];
    ui.reset.onclick = () => this.setRange(0, this.length);
    const spot = (event) => {
      const [x, y] = surface.point(event);
      const at = this.from + (x - GUTTER) / this.scale;
      return { lane: clamp(Math.floor((y - AXIS) / LANE), 0, this.lanes.length - 1), at: clamp(at, this.from, this.to) };
    };
    surface.canvas.onpointerdown = (event) => {
      this.dragStart = spot(event).at;
      surface.canvas.setPointerCapture(event.pointerId);
    };
    surface.canvas.onpointermove = (event) => this.point(spot(event));
    surface.canvas.onpointerup = (event) => {
      const [from, to] = [this.dragStart, spot(event).at].sort((a, b) => a - b);
      this.dragStart = null;
      if ((to - from) * this.scale > 5) this.setRange(from, to);
    };
    const step = (times) => () => this.move(0, times * Math.max((this.to - this.from) / 50, this.data.slot_ms));
    onKeys(ui.scroll, {
      ArrowLeft: step(-1), ArrowRight: step(1), ArrowUp: () => this.move(-1, 0), ArrowDown: () => this.move(1, 0),
      "+": ui.in.onclick, "=": ui.in.onclick, "-": ui.out.onclick, Escape: ui.reset.onclick,
    });
  }

  chooseLanes() {
    const busiest = Math.max(...this.allLanes.map((lane) => lane.busy));
    this.lanes = this.allLanes.filter((lane) => this.ui.idle.checked || lane.busy >= busiest / 100);
    this.point({ lane: 0, at: this.cursor?.at ?? this.length / 2 });
  }

  // Shows one request.
  visit({ pid, thread, start_ms: start, length_ms: length }) {
    const lane = this.allLanes.find((lane) => lane.pid === pid && lane.id === thread);
    if (lane && !this.lanes.includes(lane)) this.ui.idle.click();
    const from = start - this.data.start_ms;
    this.marked = lane && { lane, from, to: from + length };
    this.setRange(from - length / 2, from + length * 1.5);
    this.cursor = { lane: Math.max(0, this.lanes.indexOf(lane)), at: from + length / 2 };
    this.move(0, 0);
  }

  setRange(from, to) {
    const span = Math.min(this.length, Math.max(to - from, 8 * this.data.slot_ms));
    this.from = clamp((from + to - span) / 2, 0, this.length - span);
    this.to = this.from + span;
    this.ui.reset.disabled = this.ui.out.disabled = span === this.length;
    fill(this.ui.range, `${time(span * 1e6)} from ${clock(this.data.start_ms + this.from)} UTC, in slots of ${time(this.data.slot_ms * 1e6)}`);
    this.draw();
  }

  zoom(factor) {
    const at = clamp(this.cursor.at, this.from, this.to);
    this.setRange(at - (at - this.from) * factor, at + (this.to - at) * factor);
  }

  move(lanes, ms) {
    const at = clamp(clamp(this.cursor.at, this.from, this.to) + ms, 0, this.length);
    const shift = at - clamp(at, this.from, this.to);
    this.setRange(this.from + shift, this.to + shift);
    this.point({ lane: clamp(this.cursor.lane + lanes, 0, this.lanes.length - 1), at });
    this.surface.reveal(this.cursor.lane * LANE, AXIS + (this.cursor.lane + 1) * LANE);
  }

  title(lane) {
    return this.hasProcesses ? `${lane.pid}  ·  ${lane.name}` : lane.name;
  }

  point(cursor) {
    this.cursor = cursor;
    const lane = this.lanes[cursor.lane];
    const run = lane.runs.find((run) => run.start <= cursor.at && cursor.at < run.end);
    const shares = run?.shares.map((share, at) => share > 0 && element("span", null, `${ACTIVITIES[at][1]} ${share}%`));
    fill(
      this.ui.status,
      element("b", null, this.title(lane)),
      element("span", { class: "muted" }, `${clock(this.data.start_ms + cursor.at)} UTC`),
      shares ?? "No sample here.",
      element("br"),
      run?.endpoint && element("span", null, run.endpoint),
      element("code", { class: "muted" }, run?.place),
    );
    this.draw();
  }

  // The percentages of each activity under each pixel of a lane. What is not highlighted counts as idle.
  pixels(lane, width) {
    const [sums, chosen] = [new Float32Array(width * 5), this.ui.endpoint.value];
    for (const { start, end, shares, endpoint } of lane.runs) {
      const [left, right] = [start, end].map((at) => clamp((at - this.from) * this.scale, 0, width));
      for (let x = Math.floor(left); x < right; x++) {
        const cover = Math.min(right, x + 1) - Math.max(left, x);
        for (let at = 0; at < 5; at++) sums[x * 5 + (chosen && endpoint !== chosen ? 4 : at)] += shares[at] * cover;
      }
    }
    return sums;
  }

  draw() {
    const { box } = this.surface;
    if (!this.surface.isVisible || this.to === undefined) return;
    const context = this.surface.begin(AXIS + this.lanes.length * LANE + 6);
    const width = Math.max(1, box.clientWidth - GUTTER - 12);
    this.scale = width / (this.to - this.from);
    const x = (at) => GUTTER + (clamp(at, this.from, this.to) - this.from) * this.scale;
    const [colours, text, height] = [ACTIVITIES.map(([key]) => style(key)), style("text"), LANE - 6];
    this.lanes.forEach((lane, row) => {
      const top = AXIS + row * LANE + 3;
      if (top + LANE < box.scrollTop || top > box.scrollTop + box.clientHeight) return;
      const sums = this.pixels(lane, width);
      for (let pixel = 0; pixel < width; pixel++) {
        // Short waits are sampled, so the parts of a pixel add up to its time only on average.
        const whole = sums.subarray(pixel * 5, pixel * 5 + 5).reduce((sum, part) => sum + part);
        for (let at = 0, y = top + height; at < 5; at++) {
          const part = (height * sums[pixel * 5 + at]) / whole;
          if (!part) continue;
          context.fillStyle = colours[at];
          context.fillRect(GUTTER + pixel, (y -= part), 1, part);
        }
      }
      context.fillStyle = style(row === this.cursor.lane ? "accent" : "text");
      drawText(context, this.title(lane), 12, top + height / 2, GUTTER - 24);
      Object.assign(context, { strokeStyle: text, lineWidth: 2 });
      const marked = this.marked?.lane === lane && this.marked;
      if (marked) context.strokeRect(x(marked.from), top - 1, x(marked.to) - x(marked.from), height + 2);
    });
    context.fillStyle = text;
    context.fillRect(x(this.cursor.at), AXIS, 1, this.lanes.length * LANE);
    context.globalAlpha = 0.2;
    if (this.dragStart != null) context.fillRect(x(this.dragStart), AXIS, x(this.cursor.at) - x(this.dragStart), this.lanes.length * LANE);
    context.globalAlpha = 1;
    this.drawAxis(context, x);
  }

  drawAxis(context, x) {
    const { scrollTop: top, clientWidth: width } = this.surface.box;
    context.fillStyle = style("surface");
    context.fillRect(0, top, width, AXIS);
    const least = 110 / this.scale;
    const steps = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5];
    const step = steps.find((step) => step >= least) ?? Math.ceil(least / 36e5) * 36e5;
    context.fillStyle = style("muted");
    for (let ms = Math.ceil((this.data.start_ms + this.from) / step) * step; ms < this.data.start_ms + this.to; ms += step) {
      context.fillRect(x(ms - this.data.start_ms), top + 7, 1, AXIS - 8);
      context.fillText(clock(ms).slice(0, step < 1e3 ? 12 : 8), x(ms - this.data.start_ms) + 5, top + AXIS / 2);
    }
  }
}
