// The first page of a difference between two runs.

/** @import { Change, Column, Diff, State } from "./types" */
import { link } from "./address.js";
import { report } from "./data.js";
import { card, code, element, fill, note, prose, small } from "./dom.js";
import { amount, capitalised, placeOf, ratio } from "./format.js";
import { numberColumn, table, textColumn } from "./table.js";

/** @param {string} unit @returns {Column<Change>[]} */
function changeColumns(unit) {
  /** @param {Change} row @param {string} text */
  const marked = (row, text) => element("span", { class: row.verdict === "noise" ? "muted" : row.verdict }, text);
  return [
    numberColumn("Before", (row) => amount(row.before, unit)),
    numberColumn("After", (row) => amount(row.after, unit)),
    numberColumn("Change", (row) => marked(row, ratio(row.before, row.after))),
    numberColumn("Verdict", (row) => marked(row, capitalised(row.verdict))),
  ];
}

/**
 * What is gone has a width only before.
 * @param {Change} row
 * @returns {State}
 */
const flameOfChange = ({ endpoint, after }) => ({
  view: "flame",
  endpoint: endpoint ?? undefined,
  type: after > 0 ? undefined : "before",
});

/** @param {Change} row */
function changedCode(row) {
  const place = placeOf(row.file ?? "", row.line);
  const name = link({ ...flameOfChange(row), search: row.name, find: "1" }, place ? code(place) : row.name);
  return [name, small([place && row.name, row.endpoint].filter(Boolean).join(" · "))];
}

export class ChangesView {
  /** @param {HTMLElement} panel */
  constructor(panel) {
    const { endpoints, rows, unit, by, queries, statements } = /** @type {Diff} */ (report.diff);
    const counts = [...queries.filter((row) => row.verdict !== "noise"), ...statements];
    // The flame graph has no frame for a retainer, so its name is no link.
    const name = textColumn(
      "Self cost",
      by === "retainer" ? (/** @type {Change} */ row) => code(row.name) : changedCode,
    );
    const flagged = rows.filter((row) => row.verdict !== "noise").length;
    fill(
      panel,
      card(
        report.heading?.replace("->", "→"),
        null,
        report.remarks?.map((remark) => note(prose(remark))),
      ),
      card(
        by === "retainer" ? "Retainers" : "Code",
        null,
        table([name, ...changeColumns(unit)], rows, Math.max(flagged, 5)),
      ),
      counts.length > 0 &&
        card(
          "Counts of queries",
          null,
          table(
            [textColumn("Statement", (row) => [code(row.name), small(row.endpoint)]), ...changeColumns("count")],
            counts,
            10,
          ),
        ),
      endpoints.length > 0 &&
        card(
          "Endpoints",
          null,
          table(
            [textColumn("Endpoint", (row) => link(flameOfChange(row), row.name)), ...changeColumns(unit)],
            endpoints,
            15,
          ),
        ),
    );
  }

  show() {}
}
