// The lines that took time, among their neighbours.
import { extras, report } from "#data";
import { fill, h, link, section } from "#dom";
import { count, duration, percent, verdict } from "#format";
import { numbers, table, words } from "#table";

function listing(file, at) {
  const targets = d3.group(report.causal?.progress.flatMap((it) => it.targets) ?? [], (it) => it.name);
  const hottest = Math.max(1, ...file.lines.map((line) => line.cpu_ns));
  const row = (line, index) => {
    const target = targets.get(line.name)?.[0];
    const gap = index > 0 && line.number > file.lines[index - 1].number + 1;
    const classes = `${gap ? "gap" : ""} ${at && line.name === at ? "picked" : ""}`;
    return h("tr", { class: classes, style: `--heat:${percent((0.45 * line.cpu_ns) / hottest)}` },
      h("td", {}, target && link("causal", { at: line.name }, verdict(target.verdict))),
      h("td", { class: "number" }, line.cpu_ns && duration(line.cpu_ns)),
      h("td", { class: "number" }, line.runs && count(line.runs)),
      h("td", { class: "number hint" }, String(line.number)),
      h("td", { class: "code" }, line.text));
  };
  const headings = ["Speed-up", "CPU", "Block runs", "Line", ""].map((title) => h("th", { class: "number" }, title));
  const hint = file.is_read
    ? "Block runs are those of the busiest basic block that ends on the line."
    : "The file is missing or has changed, so these are only the lines that the profile holds.";
  const lines = h("table", { class: "source" }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, file.lines.map(row)));
  requestAnimationFrame(() => lines.querySelector(".picked")?.scrollIntoView({ block: "center" }));
  return section(file.name, hint, h("div", { class: "table" }, lines));
}

export function source({ query, at }) {
  const holder = h("div", {});
  const columns = [
    words("File", (file) => file.name),
    numbers("CPU in these lines", (file) => d3.sum(file.lines, (line) => line.cpu_ns) || null, duration),
  ];
  const chosen = (file) => at && file.lines.some((line) => line.name === at);
  const pick = (file) => fill(holder, listing(file, at));
  return [section("Source files", "", table(columns, extras.sources, { query, chosen, pick, limit: 6 })), holder];
}
