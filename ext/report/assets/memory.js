// @ts-check
// The cards on memory of the first page.

/** @typedef {{ name: string, value: number }} MemoryPart */
/**
 * Sizes are in bytes, as a mean over the processes. What is shared is a mean over those that are forks.
 * @typedef {object} ResidentMemory
 * @property {number} processes
 * @property {number} rss
 * @property {number | null} highest_peak
 * @property {MemoryPart[]} parts
 * @property {number} forks
 * @property {number} shared_with_parent
 * @property {string} explanation
 */
/** @typedef {{ place: string, method: string, in_gem: boolean }} BlamedLine */
/** @typedef {MemoryPart & { path: string | null, line: BlamedLine | null }} Retainer */
/** @typedef {(value: number, whole: number, colour: string) => Node} DrawBar */

/** @type {(value: number) => string} */
const bytes = (value) => amount(value, "bytes");

/**
 * What the flame graph is to look for. It shows a gem's frames without their lines.
 * @param {BlamedLine} line
 * @returns {{ method: string } | { place: string }}
 */
function flameTarget(line) {
  return line.in_gem ? { method: line.method } : { place: line.place };
}

/**
 * @param {number} whole
 * @returns {[string, string, (row: MemoryPart) => string][]}
 */
function sizeColumns(whole) {
  return [
    ["Size", "number", (row) => bytes(row.value)],
    ["Share", "number", (row) => percent(row.value, whole)],
  ];
}

/**
 * @param {ResidentMemory | null} memory
 * @param {DrawBar} bar
 * @returns {HTMLElement | null}
 */
function residentCard(memory, bar) {
  if (!memory) return null;
  const { processes, rss, highest_peak: peak, parts, forks, shared_with_parent: shared, explanation } = memory;
  const scope = processes > 1 ? `Mean of ${count(processes)} processes, each at its last profile` : "At the last profile";
  const heading = `RSS of ${bytes(rss)}` + (peak ? `, ${processes > 1 ? "highest " : ""}peak ${bytes(peak)}` : "");
  const columns = [
    [heading, null, (/** @type {MemoryPart} */ row) => row.name],
    ...sizeColumns(rss),
    ["", "chart", (/** @type {MemoryPart} */ row) => bar(row.value, rss, "leak")],
  ];
  const sharer = processes === 1 ? "The process" : forks === 1 ? "The forked process" : `On average, each of ${count(forks)} forks`;
  return card(
    "Where the memory is",
    element("span", { class: "legend" }, scope),
    ...table(columns, parts, parts.length),
    forks > 0 && element("p", { class: "note" }, `${sharer} still shares ${bytes(shared)} with its parent.`),
    element("p", { class: "note" }, explanation),
  );
}

/**
 * @param {{ total: number, rows: Retainer[] } | null} retainers
 * @param {(tab: string, target: object) => void} open
 * @returns {HTMLElement | null}
 */
function retainersCard(retainers, open) {
  if (!retainers) return null;
  /** @type {(row: Retainer) => Node[]} */
  const holder = ({ name, path }) => [element("code", null, name), element("small", null, path)];
  /** @type {(row: Retainer) => Node | null} */
  const origin = ({ line }) =>
    line && link(() => open("flame", { kind: "Live heap", ...flameTarget(line) }), element("code", null, line.place));
  const columns = [["Holder", null, holder], ["Made most by", "origin", origin], ...sizeColumns(retainers.total)];
  const scope = element("span", { class: "legend" }, "Live heap of all processes");
  return card("Who holds the heap", scope, ...table(columns, retainers.rows, 6));
}
