// Each command against the first, and every run behind that.
import { report } from "#data";
import { chartWidth, chooser, fill, h, section } from "#dom";
import { bytes, duration, shortened } from "#format";

const UNITS = { nanoseconds: duration, bytes, number: d3.format("~s") };
const VERDICTS = { domain: ["faster", "slower", "same", "inconclusive"], range: ["#2da44e", "#e5534b", "#4c8bf5", "#8b949e"] };

function ratios(comparisons) {
  const y = (_, index) => index;
  const label = (it) => `${it.ratio.toFixed(3)}×, ${it.verdict}`;
  return Plot.plot({
    width: chartWidth(),
    height: 50 + 46 * comparisons.length,
    marginLeft: 260,
    x: { label: `Against ${shortened(comparisons[0].baseline, 60)}`, tickFormat: (ratio) => `${ratio}×`, grid: true, inset: 60 },
    y: { type: "point", label: null, tickFormat: (index) => shortened(comparisons[index].candidate, 40) },
    color: VERDICTS,
    marks: [
      Plot.ruleX([1]),
      Plot.ruleY(comparisons, { y, x1: "low", x2: "high", stroke: "verdict", strokeWidth: 3 }),
      Plot.dot(comparisons, { y, x: "ratio", fill: "verdict", r: 5 }),
      Plot.text(comparisons, { y, x: "ratio", text: label, dy: -13 }),
    ],
  });
}

function runs(sides, metric) {
  const readings = sides.flatMap((side, index) =>
    (side.metrics[metric]?.values ?? []).map((value, run) => ({ side: `${index + 1}. ${shortened(side.name, 60)}`, run: run + 1, value })));
  const unit = sides.find((side) => side.metrics[metric]).metrics[metric].unit;
  return Plot.plot({
    width: chartWidth(),
    height: 260,
    marginLeft: 70,
    x: { label: "Run", tickFormat: (run) => (Number.isInteger(run) ? run : "") },
    y: { label: null, tickFormat: UNITS[unit], grid: true, nice: true },
    color: { legend: true },
    marks: [Plot.dot(readings, { x: "run", y: "value", fill: "side" })],
  });
}

function benchmark({ name, configuration, sides }, number) {
  const holder = h("div", {});
  const all = report.compare.comparisons.filter((it) => it.benchmark === number);
  const comparisons = all.filter((it) => it.ratio != null);
  const metrics = [...new Set(sides.flatMap((side) => Object.keys(side.metrics)))];
  metrics.sort((one, other) => Number(other === all[0]?.metric) - Number(one === all[0]?.metric));
  const draw = (index) => fill(holder, runs(sides, metrics[index]));
  return section(
    [name, configuration].filter(Boolean).join(", ") || "Comparison",
    metrics.length ? "The ratios with their intervals, and then each run in the order of time." : "No run succeeded.",
    comparisons.length && ratios(comparisons),
    metrics.length && [chooser("Metric", metrics, draw), draw(0)],
  );
}

export const compare = () => report.compare.benchmarks.map(benchmark);
