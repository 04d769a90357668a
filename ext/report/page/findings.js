// The cards of findings.

/** @import { Finding } from "./types" */
import { link } from "./address.js";
import { withType } from "./controls.js";
import { report } from "./data.js";
import { button, code, element, prose, small } from "./dom.js";
import { counted } from "./format.js";
import { fileOf, inFlame, inMethods } from "./links.js";

const SHOWN_FINDINGS = 6;

/** @param {Finding} finding */
function findingCard({ kind, title, endpoint, subject, detail, remedy, line, shown_by: shownBy }) {
  const type = report.kinds.find((kind) => kind.title === shownBy)?.type ?? "";
  const selection = { ...withType(type, false), endpoint: endpoint ?? undefined };
  const links = line && [
    link(inFlame(line, selection), code(line.place)),
    small(link(inMethods(line.method, fileOf(line), selection), line.method)),
  ];
  return element(
    "article",
    { class: `finding ${kind}` },
    element("h2", null, title),
    element("h3", null, endpoint ?? subject ?? line?.method),
    element("p", null, prose(`${detail} ${remedy}`)),
    links && element("div", { class: "place" }, links),
  );
}

/** @param {Finding[]} findings */
export function findingCards(findings) {
  const list = element("div", { class: "findings" }, findings.slice(0, SHOWN_FINDINGS).map(findingCard));
  const rest = findings.slice(SHOWN_FINDINGS);
  const more = button(
    `Show ${counted(rest.length, "more finding", "more findings")}`,
    () => {
      const cards = rest.map(findingCard);
      list.append(...cards);
      more.remove();
      cards[0].querySelector("a")?.focus();
    },
    { class: "more" },
  );
  return findings.length > 0 && [list, rest.length > 0 && more];
}
