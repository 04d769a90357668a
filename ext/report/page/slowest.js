// The tables of endpoints and of the slowest requests, and what is said of one request wherever it is shown.

/** @import { Endpoint, SlowRequest, State } from "./types" */
import { link } from "./address.js";
import { activityLegend, splitBar, splitLegend, wallOf } from "./bars.js";
import { WALL_TIME, report } from "./data.js";
import { card, code, element, small } from "./dom.js";
import { capitalised, clock, count, time } from "./format.js";
import { chartColumn, numberColumn, table, textColumn } from "./table.js";

/** @param {SlowRequest} request */
const numberOf = (request) => String(report.slowest.indexOf(request));

/** @param {SlowRequest} request */
export const requestTitle = (request) =>
  `${request.name || "(no name)"} · ${request.request_id ?? `at ${clock(request.start_ms)}`}`;

/** @param {SlowRequest} request @returns {State} */
export const inRequests = (request) => ({ view: "requests", type: WALL_TIME, request: numberOf(request) });

/** @param {SlowRequest} request @param {string} text */
export const timelineLink = (request, text) =>
  report.views.includes("timeline") ? link({ view: "timeline", request: numberOf(request) }, text) : undefined;

/**
 * Its total, its split, and who kept it waiting.
 * @param {SlowRequest} request
 */
export function requestFacts({ split, holder, lock_holder: lockHolder }) {
  /** @param {string} what @param {string | null} name */
  const behind = (what, name) => name && element("span", null, `${what} held most by `, element("b", null, name));
  const total = element("b", null, `Total ${time(wallOf(split))}`);
  return element(
    "p",
    { class: "facts" },
    total,
    splitLegend(split),
    behind("GVL", holder),
    behind("Locks", lockHolder),
  );
}

/** @param {SlowRequest[]} requests @param {number} shown */
export function slowestCard(requests, shown) {
  if (requests.length === 0) return undefined;
  const longest = Math.max(...requests.map((row) => wallOf(row.split)));
  const rows = table(
    [
      textColumn("Request", (row) => [
        timelineLink(row, row.name || "(no name)") ?? row.name,
        small(link(inRequests(row), row.request_id ?? "Details")),
      ]),
      numberColumn("At (UTC)", (row) => clock(row.start_ms).slice(0, 8)),
      numberColumn("Time", (row) => time(wallOf(row.split))),
      chartColumn("Its split", (row) => splitBar(row.split, longest)),
      textColumn("Own time went most to", (row) => row.place && code(row.place)),
      requests.some((row) => row.holder) && textColumn("GVL held most by", (row) => row.holder),
    ],
    requests,
    shown,
  );
  return Object.assign(card("Slowest requests", activityLegend(requests.map((row) => row.split)), rows), {
    id: "slowest",
  });
}

/** @param {Endpoint[]} endpoints @param {string} view Where each name leads. */
export function endpointsCard(endpoints, view) {
  if (endpoints.length === 0) return undefined;
  const longest = Math.max(...endpoints.map((row) => wallOf(row.split)));
  const [isCounted, hasPercentiles] = [endpoints.some((row) => row.requests), endpoints.some((row) => row.percentiles)];
  /** @param {string} title @param {(row: Endpoint) => number} value */
  const cost = (title, value) =>
    numberColumn(isCounted ? `${title} each` : title, (/** @type {Endpoint} */ row) =>
      isCounted ? row.requests && time(value(row) / row.requests) : time(value(row)),
    );
  const rows = table(
    [
      textColumn(capitalised(report.noun), (row) => link({ view, endpoint: row.name }, row.name)),
      isCounted && numberColumn("Requests", (row) => row.requests && count(row.requests)),
      cost("CPU", ({ split }) => (split.cpu ?? 0) + (split.gc ?? 0)),
      cost("Time", ({ split }) => wallOf(split)),
      ...["p50", "p95", "p99"].map(
        (title, at) =>
          hasPercentiles &&
          numberColumn(title, (/** @type {Endpoint} */ row) => row.percentiles && time(row.percentiles[at])),
      ),
      chartColumn("All its time", (row) => splitBar(row.split, longest)),
    ],
    endpoints,
    10,
  );
  const title = ["endpoint", "example"].includes(report.noun) ? `Costliest ${report.noun}s` : `Cost by ${report.noun}`;
  return Object.assign(card(title, activityLegend(endpoints.map((row) => row.split)), rows), {
    id: `${view}-endpoints`,
  });
}
