// Chooses the view from the address, which is #VIEW?q=SEARCH&at=SELECTION.
import { extras, report } from "#data";
import { fill, h } from "#dom";
import { calls } from "#views/calls";
import { causal } from "#views/causal";
import { compare } from "#views/compare";
import { details } from "#views/details";
import { flame } from "#views/flame";
import { overview } from "#views/overview";
import { paths } from "#views/paths";
import { source } from "#views/source";
import { work } from "#views/work";

const views = [
  { key: "overview", title: "Overview", draw: overview, has: true },
  { key: "flame", title: "Flame graph", draw: flame, has: extras.stacks.stacks.length },
  { key: "causal", title: "Gains", draw: causal, has: report.causal?.progress.some((it) => it.targets.length) },
  { key: "source", title: "Source", draw: source, has: extras.sources.length },
  { key: "paths", title: "Paths", draw: paths, has: report.paths?.functions.length },
  { key: "calls", title: "Library calls", draw: calls, has: report.calls?.length },
  { key: "work", title: "Work", draw: work, has: report.work?.length },
  { key: "compare", title: "Comparison", draw: compare, has: report.compare },
  { key: "details", title: "All tables", draw: details, has: true },
].filter((view) => view.has);

const [nav, main] = [h("nav", { "aria-label": "Views" }), h("main", { tabindex: -1 })];
const search = h("input", { type: "search", placeholder: "Search (/)", "aria-label": "Search", input: searched });
const theme = h("button", { id: "theme", click: switchTheme }, "Light / dark");

function place() {
  const [key, parameters] = location.hash.slice(1).split("?");
  return { view: views.find((view) => view.key === key) ?? views[0], parameters: new URLSearchParams(parameters) };
}

function show() {
  const { view, parameters } = place();
  search.value = parameters.get("q") ?? "";
  fill(nav, views.map((it) => h("a", { href: `#${it.key}`, "aria-current": it === view }, it.title)));
  fill(main, view.draw({ query: search.value, at: parameters.get("at") }));
}

function searched() {
  history.replaceState(null, "", `#${place().view.key}?${new URLSearchParams({ q: search.value })}`);
  show();
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

addEventListener("hashchange", () => {
  show();
  main.focus({ preventScroll: true });
  if (!place().parameters.has("at")) scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  if (document.activeElement?.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const view = views[Number(event.key) - 1];
  if (view) location.hash = view.key;
  if (event.key === "/") {
    event.preventDefault();
    search.focus();
  }
});
document.title = `whyprof: ${extras.command || "comparison"}`;
document.body.append(h("header", {}, h("h1", {}, "whyprof"), nav, search, theme), main);
show();
