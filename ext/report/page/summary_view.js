// The first page: what is wrong, where the time goes, and which lines to open.

/** @import { Column, Named, State, Summary } from "./types" */
import { change, link } from "./address.js";
import { bar } from "./bars.js";
import { withType } from "./controls.js";
import { columnOf, kindOf, report, WALL_TIME } from "./data.js";
import { button, card, element, figures, fill, note, prose } from "./dom.js";
import { findingCards } from "./findings.js";
import { amount, capitalised, count, percent, time } from "./format.js";
import { inMethods, lineLinks } from "./links.js";
import { residentCard, retainersCard } from "./memory_cards.js";
import { endpointsCard, slowestCard } from "./slowest.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

/** Their totals say little, or what another says. */
const MINOR_TYPES = [
  WALL_TIME,
  "heap-live-samples",
  "native-alloc-size",
  "peak-rss-growth",
  "operation-count",
  "operation-self-time",
];

/** @param {Summary} summary */
function headline({ costs, requests, gc, gvl, overhead }) {
  return figures([
    requests > 0 && ["Requests and jobs", count(Math.round(requests))],
    ...report.kinds.map(
      ({ type, title, unit }, at) =>
        !MINOR_TYPES.includes(type) && /** @type {[string, string]} */ ([title, amount(costs[at].total, unit)]),
    ),
    gc > 0 && ["In GC", time(gc)],
    gvl !== null && gvl > 0 && ["GVL wait", time(gvl)],
    overhead > 0 && ["Profiler's cost", `${(100 * overhead).toFixed(2)}%`],
  ]);
}

/** @param {Named[]} holders */
function holdersCard(holders) {
  /** @param {Named} row */
  const waits = (row) => ({ view: "flame", type: WALL_TIME, "label:gvl holder": row.name });
  return (
    holders.length > 0 &&
    card(
      "Who held the GVL",
      "While others waited",
      table(
        [
          textColumn("Endpoint or thread", (row) => link(waits(row), row.name)),
          numberColumn("Waited", (row) => time(row.value)),
          chartColumn("", (row) => bar(row.value, holders[0].value, "gvl")),
        ],
        holders,
        8,
      ),
    )
  );
}

export class SummaryView {
  #costCards = ["lines", "gems", "methods"].map((name) => element("div", { id: `summary-${name}`, class: "contents" }));
  #choices = report.kinds.map(({ title, type }) => button(title, () => change({ type })));
  #column = -1;

  /** @param {HTMLElement} panel */
  constructor(panel) {
    const summary = (this.summary = /** @type {Summary} */ (report.summary));
    const warnings = (report.warnings ?? []).map((warning) =>
      element("li", null, prose(capitalised(warning).replace(/\.?$/, "."))),
    );
    const [[lines, gems, methods], memory] = [this.#costCards, [residentCard(), retainersCard(6)].filter(Boolean)];
    fill(
      panel,
      headline(summary),
      findingCards(report.findings ?? []),
      warnings.length > 0 && element("ul", { class: "warnings", "aria-label": "Warnings" }, warnings),
      endpointsCard(summary.endpoints, "flame"),
      report.kinds.length > 0 &&
        card("Lines to blame", element("span", { class: "switch", role: "group" }, this.#choices), lines),
      memory.length > 0 && element("div", { class: "columns" }, memory),
      element("div", { class: "columns narrow" }, gems, methods, holdersCard(summary.gvl_holders)),
      slowestCard(
        report.slowest.filter((request) => request.is_overall),
        8,
      ),
    );
  }

  /** @param {State} state */
  show(state) {
    if (report.kinds.length === 0 || this.#column === columnOf(state)) return;
    this.#column = columnOf(state);
    this.#choices.forEach((choice, at) => choice.setAttribute("aria-pressed", String(at === this.#column)));
    const [kind, costs, [lines, gems, methods]] = [kindOf(state), this.summary.costs[this.#column], this.#costCards];
    const selection = withType(kind.type, costs.in_requests);
    const scope =
      kind.title + (costs.in_requests ? ` in ${report.noun === "endpoint" ? "requests" : `each ${report.noun}`}` : "");
    /** @type {Column<{ value: number }>[]} */
    const measures = [
      numberColumn("Cost", (row) => amount(row.value, kind.unit)),
      numberColumn("Share", (row) => percent(row.value, costs.total)),
    ];
    fill(
      lines,
      costs.lines.length === 0
        ? note("No sample ran through the application's code. If that is wrong, pass --app-root.")
        : table(
            [
              textColumn(`${scope}, with the gems that each line calls`, (row) =>
                lineLinks(
                  row,
                  selection,
                  (row.callee ? ` → ${row.callee}` : "") + (row.endpoint ? ` · ${row.endpoint}` : ""),
                ),
              ),
              ...measures,
            ],
            costs.lines,
            7,
          ),
    );
    fill(
      gems,
      card("Cost per gem", `${scope}, self`, table([textColumn("Gem", (row) => row.name), ...measures], costs.gems, 8)),
    );
    fill(
      methods,
      card(
        "Hottest methods",
        `${scope}, self`,
        table(
          [
            textColumn("Method", (row) =>
              link(inMethods(row.name, row.file, { ...selection, gems: "shown" }), row.name),
            ),
            ...measures,
          ],
          costs.methods,
          8,
        ),
      ),
    );
  }
}
