// A method's lines with their costs, and with their text if the report was written with `--source`.

/** @import { Kind, Method } from "./types" */
/** @import { Outline } from "./outline.js" */
/** @import { Costs } from "./stacks.js" */
import { report } from "./data.js";
import { card, code, element, note, prose } from "./dom.js";
import { amount, percent } from "./format.js";
import { lineCosts } from "./method_costs.js";

/**
 * The numbers of the lines to show: all that its source has, and any others that have a frame of it.
 * @param {Outline} outline
 * @param {Method} method
 * @param {(method: number) => boolean} isOwn
 */
function linesOf({ stacks: { frames } }, { name, file }, isOwn) {
  const source = report.sources?.find(({ path }) => path === file);
  const [, first, last] = source?.methods.find(([other]) => other === name) ?? ["", 0, 0];
  const texts = new Map(source?.lines.filter(([number]) => number >= first && number <= last));
  const sampled = [...frames.line].filter((_, frame) => isOwn(frames.method[frame]));
  return { source, texts, numbers: [...new Set([...texts.keys(), ...sampled])].sort((a, b) => a - b) };
}

/**
 * @param {Outline} outline
 * @param {Costs} costs
 * @param {Method} method
 * @param {Kind} kind
 */
export function sourceCard(outline, costs, method, { unit }) {
  if (!method.file || method.kind === "native")
    return note("It is written in C, or stands for something other than code, so it has no lines.");
  /**
   * Its blocks are shown within it.
   * @param {number} other
   */
  const isOwn = (other) => {
    const { name, file } = outline.methods[other];
    return file === method.file && (name === method.name || name.endsWith(` in ${method.name}`));
  };
  const lines = lineCosts(outline, costs, outline.stacks.files.indexOf(method.file), isOwn);
  const { source, texts, numbers } = linesOf(outline, method, isOwn);
  const shown = numbers.filter((number) => texts.has(number) || lines.get(number)?.total);
  const most = shown.reduce((most, number) => Math.max(most, lines.get(number)?.total ?? 0), 0);
  const rows = shown.map((number, at) => {
    const { self = 0, total = 0 } = lines.get(number) ?? {};
    const cells = [self, total].map((value) => element("td", { class: "number" }, value > 0 && amount(value, unit)));
    const text = number
      ? code(texts.get(number)?.replaceAll("\t", "  "))
      : "The line is not known, as where YJIT runs.";
    const attributes = {
      class: at > 0 && number > shown[at - 1] + 1 ? "gap" : null,
      style: `--heat:${most && total / most}`,
    };
    const share = element("td", { class: "number share" }, total > 0 && percent(total, costs.total));
    return element(
      "tr",
      attributes,
      cells,
      share,
      element("th", { scope: "row" }, number || "?"),
      element("td", null, text),
    );
  });
  const titles = [
    ["Self", "number"],
    ["Total", "number"],
    ["Share", "number share"],
    ["Line", "number"],
    ["", null],
  ];
  const head = element(
    "thead",
    null,
    element(
      "tr",
      null,
      titles.map(([title, kind]) => element("th", { class: kind, scope: "col" }, title)),
    ),
  );
  const absent = report.sources
    ? "The report has no room for this file, or it is not source."
    : "`report --source` puts the text of these lines here.";
  const warning = source?.warning && element("p", { class: "warnings", role: "note" }, source.warning);
  const listing = element("table", { class: "source" }, head, element("tbody", null, rows));
  return Object.assign(card("Source", method.file, warning, listing, !source && note(prose(absent))), { id: "source" });
}
