// The slowest requests, of all endpoints or of one, and the page of one of them.

/** @import { Packed, SlowRequest, State, Step } from "./types" */
/** @import { Stacks } from "./stacks.js" */
import { link } from "./address.js";
import { splitBar, wallOf } from "./bars.js";
import { waitsCard } from "./breakdown.js";
import { endpointControl, toolbar } from "./controls.js";
import { report, requestOf } from "./data.js";
import { button, card, code, element, fill, note, prose, small } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { clamp, clock, count, counted, percent, time } from "./format.js";
import { inFlame } from "./links.js";
import { endpointsCard, requestFacts, requestTitle, slowestCard, timelineLink } from "./slowest.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

const FIRST_STEPS = 12;

/** @param {Packed["steps"][number]} steps @param {SlowRequest} request @param {State} selection */
function stepsCard({ rows, omitted, is_folded: isFolded }, request, selection) {
  if (rows.length === 0)
    return (
      isFolded && card("Operations", null, note("The profile had room for them only in the sums of its endpoint."))
    );
  const [whole, isOrdered] = [wallOf(request.split), rows.every((row) => row.span)];
  /** @param {Step} step */
  function when({ span, count: times }) {
    const [left, right] = (span ?? [0, 0]).map((ns) => clamp(ns, 0, whole));
    const position = `margin-left:min(${percent(left, whole)}, 100% - 2px);width:${percent(right - left, whole)}`;
    return element(
      "div",
      { class: "bar span", "aria-hidden": true },
      element("i", { class: times > 1 ? "repeated" : null, style: position }),
    );
  }
  /** @param {Step} step */
  const place = ({ place }) =>
    link(inFlame({ place, in_gem: false }, { ...selection, type: "operation-count" }), place);
  /** @param {Step[]} shown */
  const tableOf = (shown) =>
    table(
      [
        textColumn("Operation", (row) => [code(row.name), small(`${row.kind} · `, place(row))]),
        isOrdered && numberColumn("From", (row) => row.span && time(Math.max(0, row.span[0]))),
        isOrdered && numberColumn("To", (row) => row.span && time(Math.max(0, row.span[1]))),
        numberColumn("Count", (row) => count(row.count)),
        numberColumn("Self time", (row) => time(row.time)),
        isOrdered && chartColumn("When", when),
      ],
      shown,
      shown.length,
    );
  const costliest = new Set([...rows].sort((a, b) => b.time - a.time).slice(0, FIRST_STEPS));
  const steps = element("div", { tabindex: -1 }, tableOf(rows.filter((row) => costliest.has(row))));
  const all = button(
    `These are the ${FIRST_STEPS} costliest. Show all ${rows.length}`,
    () => fill(steps, tableOf(rows)).focus(),
    { class: "more" },
  );
  if (rows.length > FIRST_STEPS) steps.append(all);
  const order = isOrdered
    ? "Repeats from one line are one striped row, from the first to the last"
    : "Costliest first: the profile lacks their order";
  const rest = omitted > 0 && note(`Left out: ${counted(omitted, "cheaper row", "cheaper rows")}.`);
  return Object.assign(card(isOrdered ? "Operations, in order" : "Operations", order, steps, rest), {
    id: "request-operations",
  });
}

/** Where a label takes the place of endpoints, it says nothing of requests. */
const hasEndpoints = report.noun === "endpoint";

export class RequestsView {
  #controls = toolbar([
    endpointControl(
      "requests-endpoint",
      (report.summary?.endpoints ?? []).map(({ name }) => name),
      false,
    ),
  ]);
  #body = element("div", { class: "contents" });
  #graph = element("div", { class: "inset" });
  #graphCard = card("Its flame graph", "Samples, so a short request has few", this.#graph);
  /** @type {SlowRequest | undefined} */
  #request;

  /** @param {HTMLElement} panel @param {Stacks} stacks @param {Packed} packed */
  constructor(panel, stacks, { steps }) {
    this.stacks = stacks;
    this.steps = steps;
    this.flame = new FlameView(this.#graph, stacks, "request-flame");
    this.shortcuts = this.flame.shortcuts;
    fill(panel, this.#controls.node, this.#body, this.#graphCard);
  }

  /** @param {State} state */
  show(state) {
    const [request, last] = [requestOf(state), this.#request];
    this.#request = request;
    this.#controls.node.hidden = Boolean(request) || !hasEndpoints;
    this.#graphCard.hidden = !request;
    if (!request) return this.#showList(hasEndpoints ? state : {});
    if (request !== last) this.#showRequest(request, { request: state.request });
    this.flame.show(state);
  }

  /** @param {State} state */
  #showList(state) {
    /** @param {{ name: string }} row */
    const isChosen = ({ name }) => !state.endpoint || name === state.endpoint;
    const requests = report.slowest.filter((request) => (state.endpoint ? isChosen(request) : request.is_overall));
    const none = note("The profiles have kept none of its requests.");
    this.#controls.show(state);
    const list = slowestCard(requests, 20);
    list?.setAttribute("id", "requests-slowest");
    fill(
      this.#body,
      hasEndpoints && endpointsCard((report.summary?.endpoints ?? []).filter(isChosen), "requests"),
      list ?? none,
    );
  }

  /** @param {SlowRequest} request @param {State} selection */
  #showRequest(request, selection) {
    const others = link({ view: "requests", endpoint: hasEndpoints ? request.name : undefined }, "Other requests");
    const about = card(
      requestTitle(request),
      element("span", { class: "legend" }, timelineLink(request, "On the timeline"), others),
      note(`At ${clock(request.start_ms)} UTC, in process ${request.pid}`),
      requestFacts(request),
      splitBar(request.split, wallOf(request.split)),
      request.difference && element("p", { class: "facts" }, element("span", null, prose(request.difference))),
    );
    const steps = stepsCard(this.steps[report.slowest.indexOf(request)], request, selection);
    fill(this.#body, Object.assign(about, { id: "request" }), steps, waitsCard(this.stacks, selection));
  }
}
