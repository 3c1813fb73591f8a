// What each speed-up would gain.
import { extras, report } from "#data";
import { h, link, matches, section } from "#dom";
import { brief, duration, interval, percent, shortened, verdict } from "#format";
import { numbers, table, words } from "#table";
import { written } from "#views/details";

const CURVES = 12;

const headline = (target) => d3.least(target.points.slice(1), (point) => Math.abs(point.speedup - 0.5));

/** Gain against speed-up, in its 95% band. Bands are cut off at the `domain`. */
export function curve({ name, points }, width, height, domain = reach([{ points }])) {
  const title = (it) => `${percent(it.speedup)} faster saves ${percent(it.gain)} (${interval(it)})`;
  const line = { x: "speedup", y: "gain", clip: true };
  return Plot.plot({
    width,
    height,
    ariaLabel: `Gain against speed-up for ${name}`,
    x: { domain: [0, 1], tickFormat: "%", ticks: 4, label: "Faster by" },
    y: { domain, tickFormat: "%", ticks: 4, grid: true, label: "Saves" },
    marks: [
      Plot.areaY(points, { x: "speedup", y1: "low", y2: "high", fill: "var(--accent)", opacity: 0.2, clip: true }),
      Plot.ruleY([0]),
      Plot.line(points, { ...line, stroke: "var(--accent)" }),
      Plot.dot(points, { ...line, fill: "var(--accent)", title }),
    ],
  });
}

function reach(targets) {
  const gains = targets.flatMap((target) => target.points.map((point) => point.gain));
  return [Math.max(-1, Math.min(0, ...gains) - 0.05), Math.min(1, Math.max(0.1, ...gains) + 0.1)];
}

function name(text, target) {
  const shown = shortened(brief(text), 60);
  if (target.kind === "line") return extras.sources.length ? link("source", { at: text }, shown) : shown;
  return link("flame", { q: text.split(" from ")[0] }, shown);
}

const badge = (key) => h("span", { class: `badge ${key}` }, verdict(key));

const columns = [
  words("Target", (it) => it.name, name),
  words("In", (it) => it.function),
  numbers("CPU", (it) => it.cpu_ns, duration),
  numbers("Faster by", (it) => headline(it)?.speedup, d3.format(".0%")),
  numbers("Saves", (it) => headline(it)?.gain, percent),
  numbers("95% interval", (it) => headline(it)?.low, (_, it) => interval(headline(it))),
  words("Verdict", (it) => it.verdict, badge),
];

function progress({ name: point, kind, period_ns, targets }, { query, at }) {
  const found = targets.filter((it) => it.points.length > 1 && matches(`${it.name} ${it.function ?? ""}`, query));
  const drawn = found.filter((it, index) => index < CURVES || it.name === at);
  const figure = (it) =>
    h("figure", { class: it.name === at ? "picked" : "" },
      h("figcaption", {}, name(it.name, it), " ", badge(it.verdict)), curve(it, 330, 190, reach(drawn)));
  const pace = period_ns ? `${kind === "latency" ? "A request takes" : "One visit in"} ${duration(period_ns)}. ` : "";
  return section(
    `What would ${kind === "latency" ? "shorten" : "speed up"} "${point}"`,
    `${pace}A rising curve is worth work, a flat one is not, and a falling one is contention. Bands are 95% intervals.`,
    h("div", { class: "grid" }, drawn.map(figure)),
    table(columns, targets, { query }),
  );
}

export function causal(place) {
  // The causal summary comes first, and its lines say what may bend the curves.
  const lines = extras.summaries[0].filter((part) => part.Line && !part.Line[1].endsWith("rank lower."));
  const measured = report.causal.progress.filter((it) => it.targets.length);
  return [written(lines, ""), measured.map((it) => progress(it, place))];
}
