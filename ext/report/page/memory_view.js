// Memory over time: each process's RSS in its parts, the lines whose live memory grew, and what holds that.

/** @import { GrowingLine, Packed, ProcessMemory } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { breakdownCard } from "./breakdown.js";
import { hasType, report } from "./data.js";
import { card, code, element, fill, note } from "./dom.js";
import { findingCards } from "./findings.js";
import { amount, counted } from "./format.js";
import { lineLinks } from "./links.js";
import { LIVE_HEAP, residentCard, retainersCard } from "./memory_cards.js";
import { areas, residentChart } from "./memory_chart.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

const MEMORY_FINDINGS = ["leak", "bloat", "fragmentation"];

/** @param {GrowingLine[]} lines */
function growthTable(lines) {
  /** @param {GrowingLine} row */
  const kind = (row) => report.kinds.find(({ type }) => type === row.type);
  /** @param {string} title @param {(sizes: number[]) => number} size */
  const figure = (title, size) =>
    numberColumn(title, (/** @type {GrowingLine} */ row) => amount(size(row.sizes), kind(row)?.unit ?? "bytes"));
  return table(
    [
      textColumn("Lines that grew", (row) =>
        lineLinks(row.line, { type: row.type }, ` · ${kind(row)?.title ?? row.type}`),
      ),
      lines.some((row) => row.holder) && textColumn("Held by", (row) => row.holder && code(row.holder)),
      figure("First", (sizes) => sizes[0]),
      figure("Last", (sizes) => sizes[sizes.length - 1]),
      chartColumn("Over time", ({ times_ms: times, sizes }) =>
        element("div", { class: "spark" }, areas(times, [{ colour: "var(--leak)", sizes }], Math.max(...sizes))),
      ),
    ],
    lines,
    4,
  );
}

/** @param {ProcessMemory} process */
function processCard(process) {
  const { pid, host, times_ms: times, lines } = process;
  const chart = times.length > 0 ? residentChart(process) : note("Its RSS was not recorded.");
  const node = card(pid ? `Process ${pid}` : "The process", host, chart, lines.length > 0 && growthTable(lines));
  node.classList.add("process");
  return node;
}

export class MemoryView {
  /** @param {HTMLElement} panel @param {Stacks} stacks @param {Packed} packed */
  constructor(panel, stacks, { history: { processes, omitted } }) {
    /** @param {string} title @param {string[]} types The first that was recorded is shown. */
    const classes = (title, types) => {
      const type = types.find(hasType);
      return type && breakdownCard(stacks, { type }, { title, heading: "Class", key: "allocation class" });
    };
    const hints = [
      !hasType(LIVE_HEAP) &&
        !hasType("heap-live-samples") &&
        "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED=true shows which lines grow.",
      hasType(LIVE_HEAP) &&
        !report.retainers &&
        "DD_PROFILING_HEAP_RETAINERS_ENABLED=true shows what holds their objects.",
      processes.length > 0 &&
        processes.every((process) => process.times_ms.length < 2) &&
        "Change over time takes several profiles of one process.",
      omitted > 0 && `Left out: ${counted(omitted, "smaller process", "smaller processes")}.`,
    ].filter(Boolean);
    const totals = [
      residentCard(),
      retainersCard(10),
      classes("Live heap by class", [LIVE_HEAP, "heap-live-samples"]),
      classes("Allocations by class", ["alloc-size", "alloc-samples"]),
    ];
    fill(
      panel,
      findingCards((report.findings ?? []).filter((finding) => MEMORY_FINDINGS.includes(finding.kind))),
      hints.length > 0 && note(hints.join(" ")),
      element("div", { class: "columns" }, processes.map(processCard)),
      element("div", { class: "columns" }, totals),
    );
  }

  show() {}
}
