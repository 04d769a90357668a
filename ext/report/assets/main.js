// The header, the theme and the tabs. A view is built when it is first shown.

function about() {
  if (!report.summary) return "Difference between two runs";
  const { start_ms: start, duration, files, processes, ruby, modes, achieved_hz: rate } = report.summary;
  return [
    start > 0 && `${new Date(start).toISOString().slice(0, 19).replace("T", " ")} UTC`,
    duration > 0 && (duration < 120e9 ? time(duration) : `${count(duration / 60e9)} min`),
    processes && counted(processes, "process", "processes"),
    counted(files, "profile", "profiles"),
    ruby && `Ruby ${ruby}`,
    modes.length > 0 && `${modes.join(" and ")} mode` + (rate > 0 ? ` at ${Math.round(rate)} Hz` : ""),
  ].filter(Boolean).join("  ·  ");
}

function setDark(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  fill(byId("theme"), isDark ? "Light" : "Dark").onclick = () => setDark(!isDark);
  document.dispatchEvent(new Event("themechange"));
}

const tabs = [
  report.diff ? ["changes", "Changes", ChangesView] : ["summary", "Summary", SummaryView],
  ["flame", "Flame graph", FlameView],
  report.timeline?.lanes.length > 0 && ["timeline", "Timeline", TimelineView],
].filter(Boolean).map(([name, title, View], at) => {
  const properties = { id: `tab-${name}`, type: "button", role: "tab", "aria-controls": `view-${name}`, "aria-keyshortcuts": at + 1 };
  return { name, View, panel: byId(`view-${name}`), button: element("button", { ...properties, onclick: () => openTab(name) }, title) };
});
let currentTab;

function showTab(name) {
  currentTab = tabs.find((tab) => tab.name === name) ?? tabs[0];
  for (const tab of tabs) {
    tab.panel.hidden = tab !== currentTab;
    tab.button.tabIndex = tab === currentTab ? 0 : -1;
    tab.button.setAttribute("aria-selected", tab === currentTab);
  }
  return (currentTab.view ??= new currentTab.View(currentTab.panel, openTab));
}

// The browser's Back button undoes it. `target` is something in the view to go to.
function openTab(name, target) {
  const view = showTab(name);
  location.hash = name;
  if (target) view.visit(target);
  (view.focus ?? currentTab.button).focus();
}

function stepTab(step) {
  openTab(tabs.at((tabs.indexOf(currentTab) + step) % tabs.length).name);
  currentTab.button.focus();
}

document.title = `${printable(report.title)} · datadog-profiling`;
fill(byId("title"), report.title);
fill(byId("about"), about());
fill(byId("tabs"), tabs.map((tab) => tab.button));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);

onKeys(byId("tabs"), { ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1) });
onKeys(document, {
  t: () => byId("theme").click(),
  ...Object.fromEntries(tabs.map(({ name }, at) => [at + 1, () => openTab(name)])),
  ...Object.fromEntries(["/", "g", "i"].map((key) => [key, () => currentTab.view.shortcuts?.[key]()])),
});
addEventListener("hashchange", () => showTab(location.hash.slice(1)));
showTab(location.hash.slice(1));
