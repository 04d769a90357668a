// The flame graph with its controls, colours and status line.

class FlameView {
  constructor() {
    const names = ["kind", "endpoint", "hide", "invert", "search", "reset", "matches", "status", "legend", "scroll"];
    const ui = (this.ui = Object.fromEntries(names.map((name) => [name, byId(`flame-${name}`)])));
    const option = (title, value) => element("option", { value }, title);
    const isEndpoints = report.noun === "endpoint";
    fill(ui.kind, report.kinds.map((kind, at) => option(kind.title, at)));
    fill(
      ui.endpoint,
      option("Everything", ALL),
      option(isEndpoints ? "All requests and jobs" : `With any ${report.noun}`, ANY_ENDPOINT),
      flameData.endpoints.map((name, at) => at > 0 && option(name, at)),
      option(isEndpoints ? "Outside requests" : `With no ${report.noun}`, 0),
      (report.slowest ?? []).map((request, at) => option(requestTitle(request, at), FIRST_REQUEST + at)),
    );
    ui.endpoint.hidden = flameData.endpoints.length < 2;
    ui.hide.checked = FRAMES.some((frame) => frame.kind === "app") && FRAMES.some((frame) => frame.gem);

    this.graph = new FlameGraph(ui.scroll, { palette: () => this.palette(), onPoint: (node) => this.describe(node) });
    ui.endpoint.onchange = ui.hide.onchange = ui.invert.onchange = () => this.rebuild();
    ui.kind.onchange = () => {
      this.leaveOutIdleThreads();
      this.rebuild();
    };
    ui.search.oninput = () => this.search();
    ui.reset.onclick = () => this.graph.zoomTo(this.graph.root);
    onKeys(ui.search, { Enter: () => this.goToMatch() });
    this.shortcuts = { "/": () => ui.search.select(), g: () => ui.hide.click(), i: () => ui.invert.click() };
    this.focus = ui.scroll;
    this.rebuild();
  }

  get kind() {
    return report.kinds[this.ui.kind.value];
  }

  leaveOutIdleThreads() {
    const { endpoint } = this.ui;
    if (this.kind.title === "Wall time" && !endpoint.hidden && Number(endpoint.value) === ALL) endpoint.value = ANY_ENDPOINT;
  }

  // Shows what a link on the first page refers to.
  visit({ kind, endpoint, request, place, method, search }) {
    const { ui } = this;
    const at = flameData.endpoints.indexOf(endpoint);
    ui.kind.value = Math.max(0, report.kinds.findIndex(({ title }) => title === kind));
    ui.endpoint.value = request != null ? FIRST_REQUEST + request : at > 0 ? at : ALL;
    ui.search.value = place ?? method ?? search ?? "";
    ui.invert.checked = method != null;
    if (method != null) ui.hide.checked = false;
    this.leaveOutIdleThreads();
    this.rebuild();
    this.goToMatch();
  }

  rebuild() {
    const { ui } = this;
    const at = Number(ui.kind.value);
    const hideGems = ui.hide.checked;
    this.tree = buildTree({ columns: report.diff ? [at, 0, 1, 2, 3] : [at], endpoint: Number(ui.endpoint.value), hideGems });
    this.search();
    this.graph.show(ui.invert.checked ? invertTree(this.tree, hideGems) : this.tree.root);
  }

  search() {
    const wanted = this.ui.search.value.trim().toLowerCase();
    // Line 12 is not line 120.
    const isLine = /:\d+$/.test(wanted);
    const matches = ({ name, place }) =>
      name.toLowerCase().includes(wanted) || place.toLowerCase()[isLine ? "endsWith" : "includes"](wanted);
    this.matches = new Set(wanted ? [...FRAMES.slice(1), ...gemFrames.values()].filter(matches) : []);
    const cost = wanted ? costUnder(this.tree, this.matches) : 0;
    const found = `Matches ${percent(cost, this.tree.root.total[0])} (${amount(cost, this.kind?.unit)})`;
    fill(this.ui.matches, wanted && (cost ? found : this.ui.hide.checked ? "No match with gems hidden" : "No match"));
    this.graph.draw();
  }

  goToMatch() {
    const candidates = this.graph.root === this.tree.root ? this.tree.all : this.graph.root.children;
    const widest = (best, node) => (this.matches.has(node.frame) && node.total[0] > (best?.total[0] ?? 0) ? node : best);
    this.graph.moveTo(candidates.reduce(widest, null));
    this.ui.scroll.focus();
  }

  // How far a cost in a difference lies beyond noise: from -1, shrank, to 1, grew.
  change([, after, before, ...variances]) {
    const drift = report.diff.drift ?? 1;
    const excess = after - clamp(after, before * Math.min(1, drift), before * Math.max(1, drift));
    const noise = Math.hypot(Math.sqrt(variances[0] + variances[1]), variances[0] ? 0.025 * before : 0);
    return Math.abs(excess) <= Math.max(3 * noise, 1e-4 * before) ? 0 : excess / Math.max(after, before);
  }

  palette() {
    const [tint, faded, match] = [parseFloat(style("tint")), style("faded"), style("match")];
    const colour = (hue, saturation, lift = 0) => `hsl(${hue} ${saturation}% ${tint + (tint > 50 ? lift : -lift / 2)}%)`;
    const hash = (text) => [...text].reduce((sum, character) => (sum * 31 + character.charCodeAt(0)) % 997, 7) / 997;
    const byChange = (change) => (change === 0 ? faded : colour(change > 0 ? 8 : 215, 85, 8 - 16 * Math.abs(change)));
    const byKind = ({ kind, gem, place }) =>
      kind === "app" ? colour(20 + (tint > 50 ? 24 : 14) * hash(place.split(":")[0]), tint > 50 ? 95 : 72, -4)
      : kind === "gem" ? colour(195 + 30 * hash(gem), 25 + 25 * hash(gem), 4)
      : colour(272, 50, 3);
    const entries = report.diff
      ? [[byChange(0.6), "Grew"], [byChange(-0.6), "Shrank"], [faded, "Within noise"]]
      : [["app", "Application"], ["gem", "Gems and Ruby"], ["runtime", "GC and placeholders"]]
        .map(([kind, title]) => [byKind({ kind, gem: "", place: "" }), title]);
    fill(this.ui.legend, legend(entries), flameData.is_cut && element("span", null, "The smallest branches are merged"));
    return (node) => {
      if (this.matches.has(node.frame) && !report.diff) return match;
      return report.diff ? byChange(this.change(node.total) || this.change(node.self)) : node.parent ? byKind(node.frame) : faded;
    };
  }

  describe({ frame, total, self }) {
    const [whole, unit] = [this.tree.root.total[0], this.kind?.unit];
    const cost = (title, value) => element("span", null, `${title} ${amount(value, unit)} (${percent(value, whole)})`);
    // A difference is stored per request of the whole mix, and shown per request of the chosen endpoint.
    const weight = report.weights?.find(([name]) => name === flameData.endpoints[this.ui.endpoint.value])?.[1] ?? 1;
    const change = (title, [, after, before]) =>
      (after || before) > 0 &&
      element("span", null, `${title} ${amount(before / weight, unit)} → ${amount(after / weight, unit)} (${ratio(before, after)})`);
    const costs = report.diff ? [change("Total", total), change("Self", self)] : [cost("Total", total[0]), cost("Self", self[0])];
    const place = element("code", { class: "muted" }, frame.place);
    fill(this.ui.status, ...(whole ? [element("b", null, frame.name), place, element("br"), costs] : ["No samples here."]));
    this.ui.reset.disabled = this.graph.zoom === this.graph.root;
  }
}
