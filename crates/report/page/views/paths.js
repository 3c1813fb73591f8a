// Each function's control-flow graph, with one path drawn on it.
import { extras, report } from "#data";
import { fill, h, section } from "#dom";
import { address, brief, count, percent, shortened, verdict } from "#format";
import { numbers, table, words } from "#table";

/** Of a larger graph, only the chosen path and the busiest ways off it are laid out. */
const MOST_BLOCKS = 30;
const MOST_EXITS = 2;
const [WIDTH, LINE] = [170, 14];
const LIBRARY_SOURCE = /^\/(rustc|rust\/deps|usr\/include)\//;
const STARTS = { entry: () => "entry", exception: (at) => `exception at ${at}` };
const ENDS = { loop: "back to", cut: "cut at", dispatch: "computed goto", stop: "no return", suspend: "special call" };

const line = (frame) => brief(`${frame.file}:${frame.line}`);

/** The innermost line of the user's own, since an inlined standard library's say little. */
function place({ frames, address: at }) {
  return frames ? line(frames.find((frame) => !LIBRARY_SOURCE.test(frame.file)) ?? frames[0]) : address(at);
}

/** Where a way to `block` leads. */
const opening = (block) => (block.first ? line(block.first) : place(block));

function route(path, blocks) {
  const start = opening(blocks.get(path.blocks[0]));
  const end = `${ENDS[path.end] ?? verdict(path.end)} ${path.next == null ? "" : opening(blocks.get(path.next))}`;
  return `${STARTS[path.start]?.(start) ?? start} → ${end}`;
}

function weighed(owner) {
  const blocks = new Map(owner.blocks.map((block) => [block.address, block]));
  const length = (path) => d3.sum(path.blocks, (at) => blocks.get(at).instructions);
  const weigh = (path) => ({ ...path, weight: path.count * length(path), route: route(path, blocks) });
  return owner.paths.map(weigh).sort((one, other) => other.weight - one.weight);
}

function shownBlocks(owner, onPath) {
  const ran = owner.blocks.filter((block) => block.count);
  if (ran.length <= MOST_BLOCKS) return ran;
  const exits = d3.group(owner.edges.filter((edge) => !onPath.has(edge.to)), (edge) => edge.from);
  const busiest = (from) => d3.sort(exits.get(from) ?? [], (edge) => -edge.count).slice(0, MOST_EXITS);
  const beside = new Set([...onPath].flatMap(busiest).map((edge) => edge.to));
  return ran.filter((block) => onPath.has(block.address) || beside.has(block.address));
}

/** A block's lines of text. Of its `ways` out, it owns up to those that are not drawn, as a large switch has. */
function label(block, ways, shown) {
  const others = (ways || []).filter((edge) => !shown.has(edge.to));
  const share = percent(d3.sum(others, (edge) => edge.count) / block.count);
  const lines = [shortened(place(block), 24), `${count(block.count)} × ${block.instructions} instr.`];
  return others.length ? [...lines, `+ ${others.length} more ${others.length > 1 ? "ways" : "way"}, ${share}`] : lines;
}

function flowGraph(owner, path) {
  const onPath = new Set(path.blocks);
  const steps = new Set(d3.pairs([...path.blocks, path.next]).map(String));
  const blocks = shownBlocks(owner, onPath);
  const graph = new dagre.graphlib.Graph().setGraph({ ranksep: 26, nodesep: 24, marginx: 20, marginy: 10 });
  const shown = new Set(blocks.map((block) => block.address));
  const ways = d3.group(owner.edges, (edge) => edge.from);
  const labels = new Map(blocks.map((block) => [block.address, label(block, onPath.has(block.address) && ways.get(block.address), shown)]));
  labels.forEach((lines, at) => graph.setNode(String(at), { width: WIDTH, height: 8 + LINE * lines.length }));
  const edges = owner.edges.filter((edge) => shown.has(edge.from) && shown.has(edge.to));
  const isTaken = (edge) => steps.has(String([edge.from, edge.to]));
  edges.forEach((edge) => graph.setEdge(String(edge.from), String(edge.to), { weight: isTaken(edge) ? 8 : 1 }));
  dagre.layout(graph);

  // The graph's own size leaves out the edges that pass around its blocks.
  const [left = 0, right = 0] = d3.extent(graph.edges().flatMap((edge) => graph.edge(edge).points), (point) => point.x);
  const [start, { height }] = [Math.min(0, left - 10), graph.graph()];
  const width = Math.max(graph.graph().width, right + 10) - start;
  const svg = d3.create("svg").attr("class", "flow").attr("viewBox", `${start} 0 ${width} ${height}`).attr("width", width);
  svg.style("min-width", `${0.75 * width}px`);
  svg.attr("role", "img").attr("aria-label", `Path ${path.id} through ${owner.name}`);
  svg.append("marker").attr("id", "arrow").attr("viewBox", "0 -4 8 8").attr("refX", 8).attr("orient", "auto")
    .attr("markerUnits", "userSpaceOnUse").attr("markerWidth", 9).attr("markerHeight", 9)
    .append("path").attr("d", "M0,-4L8,0L0,4").attr("fill", "context-stroke");
  for (const edge of edges) {
    const points = graph.edge(String(edge.from), String(edge.to)).points.map((point) => [point.x, point.y]);
    svg.append("path").attr("class", isTaken(edge) ? "edge taken" : "edge").attr("marker-end", "url(#arrow)")
      .attr("d", d3.line().curve(d3.curveBasis)(points)).append("title").text(`${count(edge.count)} times`);
  }
  for (const block of blocks) {
    const { x, y, height } = graph.node(String(block.address));
    const node = svg.append("g").attr("class", onPath.has(block.address) ? "taken" : "").attr("transform", `translate(${x},${y})`);
    node.append("rect").attr("x", -WIDTH / 2).attr("y", -height / 2).attr("width", WIDTH).attr("height", height).attr("rx", 5);
    node.append("title").text([address(block.address), ...(block.frames ?? []).map((it) => `${line(it)} in ${it.function}`)].join("\n"));
    node.selectAll("text").data(labels.get(block.address)).join("text").text(String)
      .attr("y", (_, index) => LINE * (index + 1) + 1 - height / 2).attr("class", (_, index) => (index ? "hint" : null));
  }
  const hint = `${blocks.length} of its ${count(owner.blocks.length)} blocks: those that ran on or near the path. Counts are over all paths.`;
  return [h("p", { class: "hint" }, hint), svg.node()];
}

function pathsOf(owner) {
  const [holder, paths] = [h("div", { class: "scroll", tabindex: 0 }), weighed(owner)];
  const whole = d3.sum(paths, (path) => path.weight);
  const columns = [
    numbers("Path", (path) => path.id, (id) => `#${id}`),
    numbers("Instructions", (path) => path.weight / whole, percent),
    numbers("Runs", (path) => path.count, count),
    ...(extras.paths_are_sampled ? [numbers("±", (path) => path.margin, count)] : []),
    words("Route", (path) => path.route),
  ];
  const list = table(columns, paths, { pick: (path) => fill(holder, flowGraph(owner, path)) });
  return section(`Paths through ${shortened(owner.name, 90)}`, "", h("div", { class: "beside" }, list, holder));
}

export function paths({ query, at }) {
  const holder = h("div", {});
  const weigh = (it) => ({ ...it, weight: d3.sum(it.blocks, (block) => block.count * block.instructions) });
  const functions = report.paths.functions.map(weigh).sort((one, other) => other.weight - one.weight);
  const columns = [
    words("Function", (it) => it.name),
    words("Module", (it) => it.module),
    numbers("Instructions", (it) => it.weight, count),
    numbers("Entries", (it) => it.entries, count),
    numbers("Paths run", (it) => it.paths.length, count),
    numbers("Possible", (it) => it.possible, count),
  ];
  const options = { query, limit: 6, chosen: (it) => it.name === at, pick: (it) => fill(holder, pathsOf(it)) };
  const hint = extras.paths_are_sampled ? "These counts are estimates, scaled up from sampled bursts. ± is a 95% margin, and a path that is not listed may still have run." : "";
  return [section("Functions", hint, table(columns, functions, options)), holder];
}
