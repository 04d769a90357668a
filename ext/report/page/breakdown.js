// Tables of the costs of a label's values: classes, exceptions, operations, and waits with their causes.

/** @import { Column, State } from "./types" */
/** @import { LabelRow } from "./label_costs.js" */
/** @import { Stacks } from "./stacks.js" */
import { link } from "./address.js";
import { ACTIVITIES, bar, colourOf, gvlCaveat, swatch } from "./bars.js";
import { WALL_TIME, hasType, kindOf, report, requestOf } from "./data.js";
import { card, code, small } from "./dom.js";
import { amount, capitalised, count, percent, time } from "./format.js";
import { labelCosts } from "./label_costs.js";
import { lineLinks } from "./links.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

const OPERATION = "operation ";
/** @type {Record<string, [title: string, heading: string]>} */
const OPERATION_TITLES = {
  query: ["Queries", "Statement"],
  host: ["Calls to other hosts", "Host"],
  view: ["Views", "Template"],
  "cached query": ["Answers of the query cache", "Statement"],
  "schema query": ["Schema queries", "Statement"],
  require: ["Loaded files", "Gem or file"],
};
/** The labels that say what a wait was for, the most telling first. */
const CAUSES = [
  ["gvl holder", "behind"],
  ["lock holder", "behind"],
  ["peer", "for"],
  ["operation query", "in"],
  ["operation host", "for"],
];

/** @param {State} selection @param {LabelRow} row @param {string} text */
const valueLink = (selection, row, text) => link({ ...selection, ...row.filter, view: "flame" }, code(text));

/** @param {State} selection @returns {Column<LabelRow>} */
const lineColumn = (selection) =>
  textColumn("Costliest line", (row) => lineLinks(row.line(), { ...selection, ...row.filter }));

/** @param {Stacks} stacks @param {State} selection @param {{ title: string, heading: string, key: string }} words */
export function breakdownCard(stacks, selection, { title, heading, key }) {
  const [costs, kind] = [stacks.costs(selection), kindOf(selection)];
  const rows = labelCosts(stacks, costs, [key]);
  return (
    rows.length > 0 &&
    card(
      title,
      kind.title,
      table(
        [
          textColumn(heading, (row) => valueLink(selection, row, row.values[0])),
          lineColumn(selection),
          numberColumn(kind.unit === "bytes" ? "Size" : "Count", (row) => amount(row.value, kind.unit)),
          numberColumn("Share", (row) => percent(row.value, costs.total)),
        ],
        rows,
        10,
      ),
    )
  );
}

/**
 * One for each kind of operation.
 * @param {Stacks} stacks
 * @param {State} selection
 */
export function operationCards(stacks, selection) {
  const [counted, timed] = ["operation-count", "operation-self-time"].map((type) => ({ ...selection, type }));
  const known = Object.keys(OPERATION_TITLES);
  const kinds = stacks.labels
    .filter(({ key }) => key.startsWith(OPERATION))
    .map(({ key }) => key.slice(OPERATION.length));
  const requests = report.summary?.endpoints.find(({ name }) => name === selection.endpoint)?.requests;
  return [...new Set([...known, ...kinds])].map((kind) => {
    const [counts, times] = [counted, timed].map((state) =>
      hasType(state.type) ? labelCosts(stacks, stacks.costs(state), [OPERATION + kind]) : [],
    );
    const [countOf, timeOf] = [counts, times].map((rows) => {
      const values = new Map(rows.map((row) => [row.values[0], row.value]));
      return (/** @type {LabelRow} */ row) => values.get(row.values[0]) ?? 0;
    });
    const rows = [...times, ...counts.filter((row) => !timeOf(row))];
    const [title, heading] = known.includes(kind) ? OPERATION_TITLES[kind] : [capitalised(kind), "Name"];
    const shownBy = times.length > 0 ? timed : counted;
    return (
      rows.length > 0 &&
      card(
        title,
        "Counted and timed exactly",
        table(
          [
            textColumn(heading, (row) => valueLink(shownBy, row, row.values[0])),
            lineColumn(shownBy),
            numberColumn("Count", (row) => count(countOf(row))),
            Boolean(requests) &&
              !requestOf(selection) &&
              numberColumn("Per request", (row) => count(countOf(row) / Number(requests))),
            numberColumn("Self time", (row) => time(timeOf(row))),
            numberColumn("Each", (row) => countOf(row) > 0 && time(timeOf(row) / countOf(row))),
          ],
          rows,
          10,
        ),
      )
    );
  });
}

/**
 * Each kind of wait, by what it was for.
 * @param {Stacks} stacks
 * @param {State} chosen
 */
export function waitsCard(stacks, chosen) {
  if (!hasType(WALL_TIME)) return false;
  const selection = { ...chosen, type: WALL_TIME };
  const costs = stacks.costs(selection);
  /**
   * Its place among the causes, -1 for none, and nothing if it is no wait.
   * @param {number} context
   */
  function causeOf(context) {
    if (["cpu", "gc"].includes(stacks.activity(context))) return undefined;
    return stacks.activity(context) === "core" ? -1 : CAUSES.findIndex(([key]) => stacks.label(key, context));
  }
  const rows = [[], ...CAUSES].flatMap(([key, word], at) =>
    labelCosts(stacks, costs, key ? ["state", key] : ["state"], (context) => causeOf(context) === at - 1).map(
      (row) => ({ ...row, word }),
    ),
  );
  rows.sort((a, b) => b.value - a.value);
  /** @param {LabelRow} row */
  const activity = (row) => stacks.activity(row.context);
  return (
    rows.length > 0 &&
    Object.assign(
      card(
        "Waits and their causes",
        "Sampled wall time",
        gvlCaveat(),
        table(
          [
            textColumn("Wait", (row) => [
              swatch(colourOf(activity(row))),
              link({ ...selection, ...row.filter, view: "flame" }, ACTIVITIES[activity(row)]),
              row.word && small(`${row.word} `, code(row.values[1])),
            ]),
            lineColumn(selection),
            numberColumn("Time", (row) => time(row.value)),
            numberColumn("Share", (row) => percent(row.value, costs.total)),
            chartColumn("", (row) => bar(row.value, rows[0].value, activity(row))),
          ],
          rows,
          15,
        ),
      ),
      { className: "card waits" },
    )
  );
}
