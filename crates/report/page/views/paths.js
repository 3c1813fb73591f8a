// Each function's control-flow graph, with one path drawn on it.
import { extras, report } from "#data";
import { fill, h, section } from "#dom";
import { address, brief, count, percent, shortened, verdict } from "#format";
import { numbers, table, words } from "#table";

/** Of a larger graph, only the chosen path and the busiest ways off it are laid out. */
const MOST_BLOCKS = 30;
const MOST_EXITS = 2;
const [WIDTH, HEIGHT] = [170, 36];

const place = (block) => (block.frames ? brief(`${block.frames[0].file}:${block.frames[0].line}`) : address(block.address));

function weighed(owner) {
  const sizes = new Map(owner.blocks.map((block) => [block.address, block.instructions]));
  const weigh = (path) => ({ ...path, weight: path.count * d3.sum(path.blocks, (at) => sizes.get(at)) });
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

function flowGraph(owner, path) {
  const onPath = new Set(path.blocks);
  const steps = new Set(d3.pairs([...path.blocks, path.next]).map(String));
  const blocks = shownBlocks(owner, onPath);
  const graph = new dagre.graphlib.Graph().setGraph({ ranksep: 26, nodesep: 24, marginx: 20, marginy: 10 });
  blocks.forEach((block) => graph.setNode(String(block.address), { width: WIDTH, height: HEIGHT }));
  const edges = owner.edges.filter((edge) => graph.hasNode(String(edge.from)) && graph.hasNode(String(edge.to)));
  const isTaken = (edge) => steps.has(String([edge.from, edge.to]));
  edges.forEach((edge) => graph.setEdge(String(edge.from), String(edge.to), { weight: isTaken(edge) ? 8 : 1 }));
  dagre.layout(graph);

  const { width, height } = graph.graph();
  const svg = d3.create("svg").attr("class", "flow").attr("viewBox", `0 0 ${width} ${height}`).attr("width", width);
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
    const { x, y } = graph.node(String(block.address));
    const node = svg.append("g").attr("class", onPath.has(block.address) ? "taken" : "").attr("transform", `translate(${x},${y})`);
    node.append("rect").attr("x", -WIDTH / 2).attr("y", -HEIGHT / 2).attr("width", WIDTH).attr("height", HEIGHT).attr("rx", 5);
    node.append("text").attr("y", -3).text(shortened(place(block), 24));
    node.append("text").attr("y", 11).attr("class", "hint").text(`${count(block.count)} × ${block.instructions} instr.`);
  }
  const hint = `${blocks.length} of its ${owner.blocks.length} blocks: those that ran on or near the path.`;
  return [h("p", { class: "hint" }, hint), svg.node()];
}

function pathsOf(owner) {
  const [holder, paths] = [h("div", { class: "scroll", tabindex: 0 }), weighed(owner)];
  const whole = d3.sum(paths, (path) => path.weight);
  const columns = [
    numbers("Path", (path) => path.id, (id) => `#${id}`),
    numbers("Instructions", (path) => path.weight / whole, percent),
    numbers("Runs", (path) => path.count, count),
    words("Route", (path) => verdict(`${path.start} → ${path.end}`)),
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
  const hint = extras.paths_are_sampled ? "These counts are estimates, scaled up from sampled bursts." : "";
  return [section("Functions", hint, table(columns, functions, options)), holder];
}
