// Tables. In a narrow window each row becomes a block, in which every figure repeats its column's title.

/** @import { Column } from "./types" */
import { button, element, fill } from "./dom.js";
import { count } from "./format.js";

const ROWS_AT_ONCE = 200;

/**
 * Rows past `shown` are made only when they are asked for.
 * @template Row
 * @param {(Column<Row> | false)[]} columns
 * @param {Row[]} rows
 * @param {number} shown
 */
export function table(columns, rows, shown) {
  const used = columns.filter((column) => column !== false);
  const body = element("tbody", null);
  const more = button("", () => extend(ROWS_AT_ONCE)?.focus(), { class: "more" });
  /**
   * Returns the first new row.
   * @param {number} added
   */
  function extend(added) {
    const lines = rows.slice(body.rows.length, body.rows.length + added).map((row) => {
      const cells = used.map(({ title, kind, cell }) => element("td", { class: kind, "data-title": title }, cell(row)));
      return element("tr", { tabindex: -1 }, cells);
    });
    body.append(...lines);
    const rest = rows.length - body.rows.length;
    fill(more, `Show ${count(Math.min(rest, ROWS_AT_ONCE))} more`, rest > ROWS_AT_ONCE && ` of ${count(rest)}`).hidden =
      rest === 0;
    return lines.at(0);
  }
  extend(shown);
  const titles = used.map(({ title, kind }) => element("th", { class: kind, scope: "col" }, title));
  return [element("table", { class: "rows" }, element("thead", null, element("tr", null, titles)), body), more];
}

/**
 * @template Row
 * @param {string} title
 * @param {Column<Row>["cell"]} cell
 * @returns {Column<Row>}
 */
export const textColumn = (title, cell) => ({ title, cell });

/**
 * @template Row
 * @param {string} title
 * @param {Column<Row>["cell"]} cell
 * @returns {Column<Row>}
 */
export const numberColumn = (title, cell) => ({ title, kind: "number", cell });

/**
 * @template Row
 * @param {string} title
 * @param {Column<Row>["cell"]} cell
 * @returns {Column<Row>}
 */
export const chartColumn = (title, cell) => ({ title, kind: "chart", cell });
