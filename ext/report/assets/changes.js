// The first page of a difference between two runs.

class ChangesView {
  constructor(root, open) {
    const { endpoints, rows, unit, queries, statements } = report.diff;
    const verdicts = { grew: "Grew", shrank: "Shrank", noise: "Noise" };
    const marked = (row, text) => element("span", { class: row.verdict === "noise" ? "muted" : row.verdict }, text);
    const measuresIn = (unit) => [
      ["Before", "number", (row) => amount(row.before, unit)],
      ["After", "number", (row) => amount(row.after, unit)],
      ["Change", "number", (row) => marked(row, ratio(row.before, row.after))],
      ["Verdict", "number", (row) => marked(row, verdicts[row.verdict])],
    ];
    const measures = measuresIn(unit);
    const counts = [...queries.filter((row) => row.verdict !== "noise"), ...statements];
    const statement = (row) => [element("code", null, row.name), element("small", null, row.endpoint)];
    const endpoint = (row) => link(() => open("flame", { endpoint: row.name }), row.name);
    const code = (row) => {
      const place = row.file && element("code", null, row.file, row.line && `:${row.line}`);
      const details = [place && row.name, row.endpoint].filter(Boolean).join(" · ");
      return [link(() => open("flame", { endpoint: row.endpoint, search: row.name }), place ?? row.name), element("small", null, details)];
    };
    // The flame graph has no frame for a retainer, so its name is no link.
    const [title, name] = report.diff.by === "retainer" ? ["Retainers", (row) => element("code", null, row.name)] : ["Code", code];
    const flagged = rows.filter((row) => row.verdict !== "noise").length;
    fill(
      root,
      card(report.heading.replace("->", "→"), null, report.remarks.map((remark) => element("p", { class: "note" }, remark))),
      card(title, null, table([["Self cost", null, name], ...measures], rows, Math.max(flagged, 5))),
      counts.length > 0 && card("Counts of queries", null, table([["Statement", null, statement], ...measuresIn("count")], counts, 10)),
      endpoints.length > 0 && card("Endpoints", null, table([["Endpoint", null, endpoint], ...measures], endpoints, 15)),
    );
  }
}
