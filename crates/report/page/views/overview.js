// What ran, and what to work on.
import { extras, report } from "#data";
import { h, link, matches, section } from "#dom";
import { brief, count, duration, interval, percent, shortened, verdict } from "#format";
import { curve } from "#views/causal";
import { written } from "#views/details";

const fact = (label, ...value) => [h("dt", {}, label), h("dd", {}, value)];

function tiles() {
  const time = (key) => d3.sum(extras.stacks.stacks, (stack) => stack.time[key]);
  const runs = report.runs ?? [];
  const figures = [
    [runs.length, runs.length > 1 ? "runs" : "run", count],
    [runs[0]?.wall_ns, runs.length > 1 ? "for the first run" : "measured", duration],
    [time("cpu_ns"), "running, in the sampled runs", duration],
    [time("blocked_ns"), "waiting, over all threads", duration],
    [report.causal?.experiments, "experiments", count],
    [report.calls_overview?.count, "library calls", count],
  ];
  const tile = (amount, label, show) => amount && h("div", {}, h("b", {}, show(amount)), label);
  return h("div", { class: "tiles" }, figures.map((it) => tile(...it)));
}

function gainFact(gain) {
  const isVague = gain.verdict === "too_little_data";
  const words = isVague ? `${interval(gain)} of the time if ` : `${percent(gain.value)} of the time (${interval(gain)}) if `;
  const badge = h("span", { class: `badge ${gain.verdict}` }, verdict(gain.verdict));
  const target = link("causal", { at: gain.target }, shortened(brief(gain.target), 50));
  return fact("Saves", words, target, ` is ${Math.round(gain.speedup * 100)}% faster `, badge);
}

function callFact(call, index) {
  const name = shortened(call.function, 50);
  const shown = call.count ? link("calls", { q: call.function }, name) : name;
  return [index > 0 && ", ", shown, ` ${percent(call.share)}`];
}

function finding({ function: name, module, cpu_share, cpu_ns, blocked_ns, gain, line, calls, inside, path, rank }) {
  const place = line && (extras.sources.length ? link("source", { at: line.name }, brief(line.name)) : brief(line.name));
  const facts = [
    gain && gainFact(gain),
    fact("Runs", h("meter", { value: cpu_share }), ` ${percent(cpu_share)} of the CPU time, ${duration(cpu_ns)}`),
    blocked_ns && fact("Waits", duration(blocked_ns)),
    line && fact("Line", place, ` has ${percent(line.share)} of that `, line.source && h("code", {}, line.source)),
    calls.length && fact("Calls", calls.map(callFact)),
    inside.length && fact("Inside", inside.map(callFact)),
    path && fact("Hot path", link("paths", { at: path.function }, path.route), `, taken ${count(path.count)}×`),
  ];
  const progress = gain && report.causal.progress.find((it) => it.name === gain.progress && it.targets.length);
  const target = progress?.targets.find((it) => it.name === gain.target);
  const title = h("h3", {}, link("flame", { q: name }, shortened(name, 90)), h("small", {}, module));
  return h("li", { value: rank }, h("div", {}, title, h("dl", {}, facts)), target && curve(target, 260, 130));
}

export function overview({ query }) {
  const findings = extras.advice.map((it, index) => ({ ...it, rank: index + 1 })).filter((it) => matches(it.function, query));
  const hint = extras.advice.some((it) => it.gain)
    ? "Sure gains come first, then running time. A function's time includes the library code that it calls."
    : "By running time, with the library code that each calls. No gain was measured: with several threads, the hottest code may not matter.";
  return [
    extras.command && h("p", { class: "command" }, h("code", {}, extras.command)),
    tiles(),
    extras.advice.length && section("What to work on", hint, h("ol", { class: "findings" }, findings.map(finding))),
    report.notes.length && section("Notes", "", report.notes.map((note) => h("p", {}, note))),
    extras.summaries.map((parts) => written(parts, query)),
  ];
}
