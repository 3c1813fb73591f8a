// What each kind of work costs, by each counter.
import { report } from "#data";
import { chooser, fill, h, section } from "#dom";
import { bytes, count, duration } from "#format";
import { numbers, table, words } from "#table";

const FIGURES = { total: "Total", self: "Own", mean: "Mean", min: "Least", p50: "Median", p99: "99%", max: "Most" };

export function work({ query }) {
  const holder = h("div", {});
  const counters = [...new Set(report.work.flatMap((kind) => Object.keys(kind.counters)))];
  counters.sort((one, other) => Number(other === "wall_ns") - Number(one === "wall_ns"));
  const isPartial = report.work.some((kind) => kind.timed < kind.count);
  const draw = (index) => {
    const counter = counters[index] ?? "";
    const unit = counter.endsWith("_ns") ? duration : counter.endsWith("bytes") ? bytes : count;
    const figure = ([key, title]) => numbers(title, (kind) => kind.counters[counter]?.[key], unit);
    const columns = [
      words("Work", (kind) => kind.name),
      numbers("Count", (kind) => kind.count, count),
      ...(isPartial ? [numbers("Timed", (kind) => kind.timed, count)] : []),
      ...Object.entries(FIGURES).map(figure),
    ];
    const scaled = report.work_overview.counters[counter]?.multiplexed
      && h("p", { class: "hint" }, "These are scaled up, because the counter shared a hardware register.");
    return fill(holder, scaled, table(columns, report.work, { query, limit: 40 }));
  };
  const hint = `Own leaves out the work inside.${isPartial ? " Where not all were timed, totals are estimates and extremes may be missed." : ""}`;
  return section("Kinds of work", hint, chooser("Counter", counters, draw), draw(0));
}
