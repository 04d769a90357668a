// The first page: what is wrong, where the time goes, and which lines to open.

const SHOWN_FINDINGS = 6;

class SummaryView {
  constructor(root, open) {
    this.open = open;
    this.summary = report.summary;
    const hasGvl = this.summary.gvl != null || this.summary.endpoints.some((endpoint) => endpoint.gvl > 0);
    this.parts = [["cpu", "CPU"], ["gc", "GC"], hasGvl && ["gvl", "GVL wait"], ["other", hasGvl ? "Other waiting" : "Waiting"]];
    this.parts = this.parts.filter(Boolean);
    [this.lines, this.gems, this.methods] = [0, 1, 2].map(() => element("div", { style: "display:contents" }));
    this.request = element("div", { style: "display:contents" });
    const warnings = report.warnings.map((warning) => element("li", null, capitalised(warning).replace(/\.?$/, ".")));
    const memory = [residentCard(report.memory, this.bar), retainersCard(report.retainers, open)].filter(Boolean);
    fill(
      root,
      this.figures(),
      this.findings(),
      warnings.length > 0 && element("ul", { class: "warnings", "aria-label": "Warnings" }, warnings),
      this.endpoints(),
      this.lines,
      memory.length > 0 && element("div", { class: "columns" }, memory),
      element("div", { class: "columns narrow" }, this.gems, this.methods, this.holders()),
      this.slowest(),
      this.request,
    );
    if (report.slowest.length > 0) this.showRequest(0);
    if (report.kinds.length > 0) this.showCosts(0);
  }

  figures() {
    const { costs, requests, gc, gvl, overhead } = this.summary;
    const totals = report.kinds.map((kind, at) => [kind.title, amount(costs[at].total, kind.unit)]);
    const figures = [
      requests > 0 && ["Requests and jobs", count(Math.round(requests))],
      ...totals.filter(([title]) => !["Wall time", "Live objects", "Native allocations", "Peak RSS growth"].includes(title)),
      gc > 0 && ["In GC", time(gc)],
      gvl > 0 && ["GVL wait", time(gvl)],
      overhead > 0 && ["Profiler's cost", `${(100 * overhead).toFixed(2)}%`],
    ];
    const figure = ([title, value]) => element("div", null, element("dt", null, title), element("dd", null, value));
    return element("dl", { class: "figures" }, figures.filter(Boolean).map(figure));
  }

  findings() {
    const cards = report.findings.map((finding) => this.finding(finding));
    const rest = cards.slice(SHOWN_FINDINGS);
    rest.forEach((node) => (node.hidden = true));
    const more = link(() => {
      rest.forEach((node) => (node.hidden = false));
      more.remove();
      rest[0].querySelector("button")?.focus();
    }, `Show ${counted(rest.length, "more finding", "more findings")}`);
    more.classList.add("more");
    return cards.length > 0 && [element("div", { class: "findings" }, cards), rest.length > 0 && more];
  }

  finding({ kind, title, endpoint, subject, detail, remedy, line, shown_by: shownBy }) {
    const show = () => this.open("flame", { kind: shownBy, endpoint, ...flameTarget(line) });
    const place = line && [element("code", null, line.place), element("small", null, line.method)];
    return element(
      "article",
      { class: `finding ${kind}` },
      element("h2", null, title),
      element("h3", null, endpoint ?? subject ?? line?.method),
      element("p", null, `${detail} ${remedy}`),
      line && element("button", { type: "button", title: "Show in the flame graph", onclick: show }, place),
    );
  }

  wall(row) {
    return row.cpu + row.gc + row.gvl + row.other;
  }

  legend() {
    return element("span", { class: "legend" }, legend(this.parts.map(([key, title]) => [`var(--${key})`, title])));
  }

  split(row, whole) {
    const label = this.parts.map(([key, title]) => `${title} ${time(row[key])}`).join(", ");
    const parts = this.parts.map(([key]) => element("i", { style: `width:${percent(row[key], whole)};background:var(--${key})` }));
    return element("div", { class: "bar", role: "img", title: label, "aria-label": label }, parts);
  }

  bar(value, whole, colour) {
    return element("div", { class: "bar" }, element("i", { style: `width:${percent(value, whole)};background:var(--${colour})` }));
  }

  endpoints() {
    const { endpoints } = this.summary;
    if (endpoints.length === 0) return null;
    const longest = Math.max(...endpoints.map((row) => this.wall(row)));
    const isCounted = endpoints.some((row) => row.requests);
    const each = (value) => (row) => (row.requests ? time(value(row) / row.requests) : "");
    const columns = [
      [capitalised(report.noun), null, (row) => link(() => this.open("flame", { endpoint: row.name }), row.name)],
      isCounted && ["Requests", "number", (row) => (row.requests ? count(row.requests) : "")],
      isCounted && ["CPU each", "number", each((row) => row.cpu + row.gc)],
      isCounted && ["Time each", "number", each((row) => this.wall(row))],
      ...["p50", "p95", "p99"].map(
        (title, at) => endpoints.some((row) => row.percentiles) && [title, "number", (row) => row.percentiles && time(row.percentiles[at])],
      ),
      !isCounted && ["CPU", "number", (row) => time(row.cpu + row.gc)],
      !isCounted && ["Time", "number", (row) => time(this.wall(row))],
      ["All its time", "chart", (row) => this.split(row, longest)],
    ];
    const title = ["endpoint", "example"].includes(report.noun) ? `Costliest ${report.noun}s` : `Cost by ${report.noun}`;
    return card(title, this.legend(), table(columns, endpoints, 10));
  }

  showCosts(at) {
    const [kind, costs] = [report.kinds[at], this.summary.costs[at]];
    const choose = (other) => () => {
      this.showCosts(other);
      this.lines.querySelector("[aria-pressed=true]").focus();
    };
    const choices = report.kinds.map(({ title }, other) =>
      element("button", { type: "button", "aria-pressed": other === at, onclick: choose(other) }, title),
    );
    const scope = kind.title + (costs.in_requests ? ` in ${report.noun === "endpoint" ? "requests" : `each ${report.noun}`}` : "");
    const measures = [
      ["Cost", "number", (row) => amount(row.value, kind.unit)],
      ["Share", "number", (row) => percent(row.value, costs.total)],
    ];
    const line = (row) => [
      link(() => this.open("flame", { kind: kind.title, place: row.place }), element("code", null, row.place)),
      element("small", null, row.method, row.callee && ` → ${row.callee}`, row.endpoint && ` · ${row.endpoint}`),
    ];
    const lines = costs.lines.length > 0
      ? table([[`${scope}, with the gems that each line calls`, null, line], ...measures], costs.lines, 7)
      : element("p", { class: "note" }, "No sample ran through the application's code. If that is wrong, pass --app-root.");
    fill(this.lines, card("Lines to blame", element("span", { class: "switch", role: "group" }, choices), lines));

    const own = element("span", { class: "legend" }, `${scope}, self`);
    fill(this.gems, card("Cost per gem", own, table([["Gem", null, (row) => row.name], ...measures], costs.gems, 8)));
    const method = (row) => link(() => this.open("flame", { kind: kind.title, method: row.name }), row.name);
    fill(this.methods, card("Hottest methods", own.cloneNode(true), table([["Method", null, method], ...measures], costs.methods, 8)));
  }

  holders() {
    const holders = this.summary.gvl_holders;
    if (holders.length === 0) return null;
    const columns = [
      ["Endpoint or thread", null, (row) => row.name],
      ["Waited", "number", (row) => time(row.value)],
      ["", "chart", (row) => this.bar(row.value, holders[0].value, "gvl")],
    ];
    return card("Who held the GVL", element("span", { class: "legend" }, "While others waited"), table(columns, holders, 8));
  }

  showRequest(at) {
    return fill(this.request, requestCard(report.slowest[at], at, this.open)).firstChild;
  }

  slowest() {
    const requests = report.slowest;
    if (requests.length === 0) return null;
    const show = (row) => () => this.open("timeline", { ...row, length_ms: this.wall(row) / 1e6 });
    const columns = [
      ["Endpoint", null, (row) => link(show(row), row.name || "(no name)")],
      ["Request", null, (row) => link(() => this.showRequest(requests.indexOf(row)).querySelector("button").focus(), row.request_id ?? "Details")],
      ["At (UTC)", "number", (row) => clock(row.start_ms).slice(0, 8)],
      ["Time", "number", (row) => time(this.wall(row))],
      ["", "chart", (row) => this.split(row, this.wall(requests[0]))],
      ["Own time went most to", null, (row) => element("code", { title: printable(row.place ?? "") }, row.place?.split("/").pop())],
      requests.some((row) => row.holder) && ["GVL held most by", null, (row) => row.holder],
    ];
    return Object.assign(card("Slowest requests", this.legend(), table(columns, requests, 8)), { id: "slowest" });
  }
}
