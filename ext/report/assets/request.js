// One of the slowest requests: its ID, what sets it apart, and its operations.

/**
 * @typedef {{ kind: string, name: string, count: number, time: number }} Operation
 * @typedef {{ name: string, request_id: string | null, difference: string, operations: Operation[] }} SlowRequest
 */

/**
 * @param {SlowRequest} request
 * @param {number} at its place among the slowest
 * @returns {string}
 */
function requestTitle(request, at) {
  return `${request.name || "(no name)"} · ${request.request_id ?? `slowest no. ${at + 1}`}`;
}

/**
 * @param {SlowRequest} request
 * @param {number} at its place among the slowest
 * @param {(tab: string, target: object) => void} open
 * @returns {HTMLElement}
 */
function requestCard(request, at, open) {
  /** @type {[string, string | null, (row: Operation) => unknown][]} */
  const columns = [
    ["Operation", null, (row) => [element("code", null, row.name), element("small", null, row.kind)]],
    ["Count", "number", (row) => count(row.count)],
    ["Self time", "number", (row) => time(row.time)],
  ];
  const flame = link(() => open("flame", { kind: "Wall time", request: at }), "Its flame graph");
  flame.classList.add("more");
  const operations = request.operations.length > 0 && table(columns, request.operations, 8);
  const node = card(requestTitle(request, at), flame, element("p", { class: "note" }, request.difference), operations);
  node.id = "request";
  return node;
}
