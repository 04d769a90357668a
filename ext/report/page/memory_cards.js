// The cards "Where the memory is" and "Who holds the heap".

/** @import { Column, Named } from "./types" */
import { link } from "./address.js";
import { bar } from "./bars.js";
import { report } from "./data.js";
import { card, code, note, small } from "./dom.js";
import { bytes, count, percent } from "./format.js";
import { lineLinks } from "./links.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

export const LIVE_HEAP = "heap-live-size";

/** @param {number} whole @returns {Column<Named>[]} */
const sizeColumns = (whole) => [
  numberColumn("Size", (row) => bytes(row.value)),
  numberColumn("Share", (row) => percent(row.value, whole)),
];

export function residentCard() {
  if (!report.memory) return undefined;
  const { processes, rss, highest_peak: peak, parts, forks, shared_with_parent: shared, explanation } = report.memory;
  const scope =
    processes > 1 ? `Mean of ${count(processes)} processes, each at its last profile` : "At the last profile";
  const heading = `RSS of ${bytes(rss)}${peak ? `, ${processes > 1 ? "highest " : ""}peak ${bytes(peak)}` : ""}`;
  const sharer =
    processes === 1 ? "The process" : forks === 1 ? "The forked process" : `On average, each of ${count(forks)} forks`;
  return card(
    "Where the memory is",
    scope,
    table(
      [
        textColumn(heading, (row) => row.name),
        ...sizeColumns(rss),
        chartColumn("", (row) => bar(row.value, rss, "leak")),
      ],
      parts,
      parts.length,
    ),
    forks > 0 && note(`${sharer} still shares ${bytes(shared)} with its parent.`),
    note(explanation),
  );
}

/** @param {number} shown */
export function retainersCard(shown) {
  if (!report.retainers) return undefined;
  /** @param {string} name */
  const holder = (name) =>
    name === "(no retainer)"
      ? code(name)
      : link({ view: "flame", type: LIVE_HEAP, "label:retainer": name }, code(name));
  return card(
    "Who holds the heap",
    "Live heap of all processes",
    table(
      [
        textColumn("Holder", (row) => [
          holder(row.name),
          small(row.path?.startsWith(row.name) ? row.path.slice(row.name.length) : row.path),
        ]),
        textColumn("Made most by", ({ line }) => line && lineLinks(line, { type: LIVE_HEAP })),
        ...sizeColumns(report.retainers.total),
      ],
      report.retainers.rows,
      shown,
    ),
  );
}
