// The heading, what it says of the run, and the theme.

import { report } from "./data.js";
import { button, element, fill } from "./dom.js";
import { count, counted, printable, time } from "./format.js";

function aboutTheRun() {
  if (!report.summary) return "Difference between two runs";
  const { start_ms: start, duration, files, processes, ruby, modes, achieved_hz: rate } = report.summary;
  return [
    start && `${new Date(start).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    duration > 0 && (duration < 120e9 ? time(duration) : `${count(duration / 60e9)} min`),
    processes && counted(processes, "process", "processes"),
    counted(files, "profile", "profiles"),
    ruby && `Ruby ${ruby}`,
    modes.length > 0 && `${modes.join(" and ")} mode${rate > 0 ? ` at ${Math.round(rate)} Hz` : ""}`,
  ]
    .filter(Boolean)
    .join("  ·  ");
}

export function heading() {
  document.title = `${printable(report.title)} · datadog-profiling`;
  return element(
    "div",
    { class: "heading" },
    element("h1", { id: "title" }, report.title),
    element("p", { id: "about" }, aboutTheRun()),
  );
}

/** The theme is the reader's own, so it is not in the address. */
export function themeButton() {
  const { dataset } = document.documentElement;
  const node = button("", () => setDark(dataset.theme !== "dark"), { id: "theme", "aria-keyshortcuts": "t" });
  /** @param {boolean} isDark */
  function setDark(isDark) {
    dataset.theme = isDark ? "dark" : "light";
    fill(node, isDark ? "Light" : "Dark");
    document.dispatchEvent(new Event("themechange"));
  }
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => setDark(prefersDark.matches);
  setDark(prefersDark.matches);
  return node;
}
