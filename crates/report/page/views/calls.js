// The calls between modules: where their time flows, and how long each takes.
import { extras, report } from "#data";
import { chartWidth, chooser, fill, h, section } from "#dom";
import { count, duration, shortened } from "#format";
import { numbers, table, words } from "#table";

const FLOWS = 12;
const CAUSES = { domain: ["running", "blocked", "preempted"], range: ["#e8833a", "#4c8bf5", "#a463f2"], legend: true };

const inclusive = (call) => call.total_ns + call.unfinished_ns;
const MEASURES = [
  { title: "Running", of: (call) => call.running_ns },
  { title: "Running and waiting", of: inclusive },
];

/** Caller, library and function are three columns, so modules that call each other make no cycle. */
function sankey(time) {
  const longest = d3.sort(report.calls, (call) => -time(call)).slice(0, FLOWS);
  const calls = longest.filter((call) => time(call) > 0.002 * time(longest[0]));
  if (!calls.length) return null;
  const steps = calls.flatMap((call) => {
    const ids = [`0${call.caller}`, `1${call.callee}`, `2${call.function}`];
    return d3.pairs(ids).map(([source, target]) => ({ source, target, ns: time(call) }));
  });
  const joined = d3.flatRollup(steps, (all) => d3.sum(all, (it) => it.ns), (it) => it.source, (it) => it.target);
  const [width, height] = [chartWidth(), 110 + 18 * calls.length];
  /** @type {any} */
  const layout = d3.sankey();
  const { nodes, links } = layout.nodeId((node) => node.id).nodeWidth(10).nodePadding(14).extent([[0, 8], [width - 280, height - 8]])({
    nodes: [...new Set(steps.flatMap((step) => [step.source, step.target]))].map((id) => ({ id })),
    links: joined.map(([source, target, value]) => ({ source, target, value })),
  });
  const colour = d3.scaleOrdinal(d3.schemeTableau10);
  const svg = d3.create("svg").attr("class", "sankey").attr("viewBox", `0 0 ${width} ${height}`).attr("width", width);
  svg.attr("role", "img").attr("aria-label", "Time from callers through libraries to functions");
  for (const link of links) {
    svg.append("path").attr("d", d3.sankeyLinkHorizontal()(link)).attr("stroke", colour(link.source.id.slice(1)))
      .attr("stroke-width", Math.max(1, link.width)).append("title").text(duration(link.value));
  }
  for (const { id, x0, x1, y0, y1, value } of nodes) {
    svg.append("rect").attr("x", x0).attr("y", y0).attr("width", x1 - x0).attr("height", Math.max(1, y1 - y0));
    svg.append("text").attr("x", x1 + 6).attr("y", (y0 + y1) / 2 + 4).text(`${shortened(id.slice(1), 30)}: ${duration(value)}`);
  }
  return svg.node();
}

function flow() {
  const holder = h("div", {});
  const draw = (index) => fill(holder, sankey(MEASURES[index].of));
  const hint = "From caller to library to function. A call's time includes the calls inside it, so it can show twice.";
  return section("Where the time in libraries goes", hint, chooser("Time", MEASURES.map((it) => it.title), draw), draw(0));
}

function histogram({ raw, running }) {
  const bars = (buckets, kind) => {
    const whole = d3.sum(buckets, (bucket) => bucket[2]);
    return buckets.map(([from, to, weight]) => ({ from: Math.max(from, 0.5), to, share: weight / whole, kind }));
  };
  const kinds = ["as they passed", "without descheduled time"];
  const title = (bar) => `${duration(bar.from)} to ${duration(bar.to)}: ${d3.format(".2~p")(bar.share)}`;
  return Plot.plot({
    width: chartWidth(),
    height: 270,
    marginLeft: 50,
    x: { type: "log", label: "Duration", ticks: 8, tickFormat: duration },
    y: { type: "sqrt", label: "Share of calls", tickFormat: "%", ticks: 3, grid: true },
    fy: { axis: null, domain: kinds, padding: 0.15 },
    color: { domain: kinds, range: [CAUSES.range[1], CAUSES.range[0]], legend: true },
    marks: [
      Plot.rectY([...bars(raw, kinds[0]), ...bars(running, kinds[1])], { x1: "from", x2: "to", y1: 0, y2: "share", fy: "kind", fill: "kind", title }),
      Plot.ruleY([0]),
    ],
  });
}

function outliers() {
  const slow = report.calls.flatMap((call) => call.outliers.map((it) => ({ ...it, function: call.function })));
  if (!slow.length) return h("p", { class: "hint" }, "whyprof calls --outliers also keeps the slowest calls, with their cause.");
  const timeline = Plot.plot({
    width: chartWidth(),
    height: 240,
    marginLeft: 60,
    x: { label: "Since the start", tickFormat: duration, zero: true },
    y: { type: "log", label: "Duration", ticks: 5, tickFormat: duration, grid: true },
    color: CAUSES,
    marks: [Plot.dot(slow, { x: "at_ns", y: "ns", fill: "cause", r: 4, title: (it) => `${it.function}, from ${it.site}` })],
  });
  const columns = [
    words("Function", (it) => it.function),
    numbers("Took at most", (it) => it.ns, duration),
    words("Cause", (it) => it.cause),
    numbers("At", (it) => it.at_ns, duration),
    words("Thread", (it) => String(it.thread)),
    words("From", (it) => it.site),
  ];
  return section("The slowest calls", "", timeline, table(columns, slow.sort((one, other) => other.ns - one.ns)));
}

export function calls({ query }) {
  const holder = h("div", {});
  const finest = 1.5 * report.calls_overview.clock_step_ns;
  const resolved = (ns) => (ns < finest ? `< ${duration(finest)}` : duration(ns));
  const columns = [
    words("Function", (call) => call.function),
    words("In", (call) => call.callee),
    words("From", (call) => call.caller),
    numbers("Calls", (call) => call.count, count),
    numbers("Time", (call) => call.total_ns || null, duration),
    numbers("±", (call) => call.error_ns || null, duration),
    numbers("Blocked", (call) => call.blocked_ns || null, duration),
    numbers("Preempted", (call) => call.preempted_ns || null, duration),
    numbers("Unfinished", (call) => call.unfinished_ns || null, duration),
    numbers("Median", (call) => call.raw?.p50_ns, resolved),
    numbers("99%", (call) => call.raw?.p99_ns, resolved),
  ];
  const pick = (call) => {
    const step = duration(report.calls_overview.clock_step_ns);
    const hint = `${count(call.timed)} of ${count(call.count)} calls were timed, by a clock with steps of ${step}.`;
    fill(holder, section(`Durations of ${shortened(call.function, 90)}`, hint, call.buckets.raw.length && histogram(call.buckets)));
  };
  const rows = report.calls.map((call, index) => ({ ...call, buckets: extras.durations[index] }));
  return [!query && flow(), section("Calls", "", table(columns, rows, { query, pick, limit: 10 })), holder, outliers()];
}
