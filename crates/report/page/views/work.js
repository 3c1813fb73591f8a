// What each kind of work costs, by each counter.
import { report } from "#data";
import { chooser, fill, h, section } from "#dom";
import { count, duration } from "#format";
import { numbers, table, words } from "#table";

const FIGURES = { total: "Total", self: "Own", mean: "Mean", min: "Least", p50: "Median", p99: "99%", max: "Most" };

export function work({ query }) {
  const holder = h("div", {});
  const counters = [...new Set(report.work.flatMap((kind) => Object.keys(kind.counters)))];
  counters.sort((one, other) => Number(other === "wall_ns") - Number(one === "wall_ns"));
  const draw = (index) => {
    const counter = counters[index] ?? "";
    const figure = ([key, title]) =>
      numbers(title, (kind) => kind.counters[counter]?.[key], counter.endsWith("_ns") ? duration : count);
    const columns = [words("Work", (kind) => kind.name), numbers("Count", (kind) => kind.count, count)];
    return fill(holder, table([...columns, ...Object.entries(FIGURES).map(figure)], report.work, { query, limit: 40 }));
  };
  return section("Kinds of work", "Own leaves out the work inside.", chooser("Counter", counters, draw), draw(0));
}
