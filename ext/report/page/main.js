// Makes the tabs, and shows the view that the state names. A view is built when it is first shown.

/** @import { Packed, State, View } from "./types" */
import { change, currentState, onState } from "./address.js";
import { exceptionsView, operationsView, waitsView } from "./breakdown_views.js";
import { ChangesView } from "./changes_view.js";
import { report, unpack } from "./data.js";
import { attributed, button, element, fill, note, onKeys } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { heading, themeButton } from "./header.js";
import { MemoryView } from "./memory_view.js";
import { MethodsView } from "./methods_view.js";
import { outlineOf } from "./outline.js";
import { RequestsView } from "./requests_view.js";
import { Stacks } from "./stacks.js";
import { SummaryView } from "./summary_view.js";
import { TimelineView } from "./timeline_view.js";

/**
 * The first screen does not wait for these.
 * @type {{ stacks: Stacks, packed: Packed } | undefined}
 */
let unpacked;

/**
 * @param {(panel: HTMLElement, stacks: Stacks, packed: Packed) => View} build
 * @returns {(panel: HTMLElement) => View | undefined}
 */
const onceUnpacked = (build) => (panel) => unpacked && build(panel, unpacked.stacks, unpacked.packed);

/** @type {Record<string, [title: string, build: (panel: HTMLElement) => View | undefined]>} */
const VIEWS = {
  summary: ["Summary", (panel) => new SummaryView(panel)],
  changes: ["Changes", (panel) => new ChangesView(panel)],
  flame: ["Flame graph", onceUnpacked((panel, stacks) => new FlameView(panel, stacks))],
  timeline: ["Timeline", onceUnpacked((panel, _, packed) => new TimelineView(panel, packed))],
  methods: ["Methods", onceUnpacked((panel, stacks) => new MethodsView(panel, stacks))],
  requests: ["Requests", onceUnpacked((panel, stacks, packed) => new RequestsView(panel, stacks, packed))],
  operations: ["Operations", onceUnpacked(operationsView)],
  waits: ["Waits", onceUnpacked(waitsView)],
  memory: ["Memory", onceUnpacked((panel, stacks, packed) => new MemoryView(panel, stacks, packed))],
  exceptions: ["Exceptions", onceUnpacked(exceptionsView)],
};

const tabs = report.views.map((name, at) => {
  const attributes = { id: `tab-${name}`, role: "tab", "aria-controls": `view-${name}`, "aria-keyshortcuts": at + 1 };
  const panel = element("section", {
    id: `view-${name}`,
    role: "tabpanel",
    "aria-labelledby": `tab-${name}`,
    tabindex: -1,
    hidden: "",
  });
  return {
    name,
    panel,
    button: button(VIEWS[name][0], () => openTab(at), attributes),
    view: /** @type {View | undefined} */ (undefined),
  };
});

/** @param {State} state */
const tabOf = (state) => tabs.find((tab) => tab.name === state.view) ?? tabs[0];

/**
 * The rest of the state goes along.
 * @param {number} at
 */
function openTab(at) {
  change({ view: tabs[at].name });
  (tabs[at].view?.focus ?? tabs[at].button).focus();
}

/** @param {number} step */
function stepTab(step) {
  const at = (tabs.indexOf(tabOf(currentState())) + step + tabs.length) % tabs.length;
  openTab(at);
  tabs[at].button.focus();
}

/**
 * The view and subject on screen.
 * @type {string | undefined}
 */
let subject;

/** @param {State} state */
function showState(state) {
  const current = tabOf(state);
  for (const tab of tabs) {
    tab.panel.hidden = tab !== current;
    attributed(tab.button, { tabindex: tab === current ? 0 : -1, "aria-selected": tab === current });
  }
  const [last, hadFocus] = [subject, document.activeElement !== document.body];
  subject = JSON.stringify([current.name, state.method, state.file, state.request]);
  if (last && last !== subject) scrollTo(0, 0);
  (current.view ??= VIEWS[current.name][1](current.panel))?.show(state);
  // The keyboard must not be left on a link that has gone.
  const isLost = document.activeElement === document.body || document.activeElement?.closest("[hidden]");
  if (hadFocus && isLost) (current.view?.focus ?? current.panel).focus({ preventScroll: true });
}

const [theme, tabList] = [
  themeButton(),
  element(
    "nav",
    { id: "tabs", role: "tablist", "aria-label": "Views" },
    tabs.map((tab) => tab.button),
  ),
];
const main = element(
  "main",
  { "aria-busy": true },
  tabs.map((tab) => tab.panel),
);
document.body.prepend(element("header", null, heading(), theme, tabList), main);
onKeys(tabList, { ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1) });
onKeys(document.documentElement, {
  t: () => theme.click(),
  ...Object.fromEntries(tabs.map((_, at) => [at + 1, () => openTab(at)])),
  ...Object.fromEntries(["/", "g", "i"].map((key) => [key, () => tabOf(currentState()).view?.shortcuts?.[key]?.()])),
});
onState(showState);
showState(currentState());

try {
  const packed = await unpack();
  const stacks = new Stacks(packed);
  // In a large profile these would take much of the time of a click.
  for (const hidesGems of [false, true]) outlineOf(stacks, hidesGems);
  stacks.costs(currentState());
  unpacked = { stacks, packed };
} catch (error) {
  const cause = `This view cannot be shown. The file is damaged, or the browser is from before 2023: ${error}`;
  tabs.slice(1).forEach((tab) => fill(tab.panel, note(cause)));
}
showState(currentState());
main.removeAttribute("aria-busy");
