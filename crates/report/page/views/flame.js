// The sampled stacks, callers above their callees.
import { extras } from "#data";
import { chooser, fill, h, matches, section } from "#dom";
import { duration, percent } from "#format";
import { numbers, table, words } from "#table";

const ROW = 20;
/** Narrower boxes, as a share of the width, are left out until a zoom widens them. */
const NARROWEST = 0.002;
const MEASURES = [
  { title: "Running", of: (time) => time.cpu_ns },
  { title: "Waiting", of: (time) => time.blocked_ns },
  { title: "Running and waiting", of: (time) => time.cpu_ns + time.blocked_ns },
];

const box = (frame, parent) => ({ frame, parent, children: new Map(), ns: 0, blocked: 0 });

function tree(stacks, measure) {
  const root = box({ function: "all", module: "" }, null);
  for (const { frames, time } of stacks.filter((stack) => measure.of(stack.time))) {
    const add = (node) => {
      node.ns += measure.of(time);
      node.blocked += measure.of({ ...time, cpu_ns: 0 });
      return node;
    };
    frames.reduce((node, frame) => {
      if (!node.children.has(frame)) node.children.set(frame, box(extras.stacks.frames[frame], node));
      return add(node.children.get(frame));
    }, add(root));
  }
  return root;
}

function functions(stacks) {
  const rows = extras.stacks.frames.map((frame) => ({ ...frame, own: 0, all: 0, blocked: 0 }));
  for (const { frames, time } of stacks.filter((stack) => stack.frames.length)) {
    rows[frames.at(-1)].own += time.cpu_ns;
    for (const frame of new Set(frames)) {
      rows[frame].all += time.cpu_ns;
      rows[frame].blocked += time.blocked_ns;
    }
  }
  return rows.filter((row) => row.all + row.blocked).sort((one, other) => other.own - one.own);
}

function graph(root, query) {
  const [canvas, status] = [h("div", { class: "flame" }), h("p", { class: "status", "aria-live": "polite" })];
  const hue = d3.scaleOrdinal([28, 48, 8, 90, 330, 140, 68, 170, 350, 115]);
  const about = (node) =>
    `${node.frame.function}${node.frame.module && ` in ${node.frame.module}`}: ${duration(node.ns)}, ${percent(node.ns / root.ns)}` +
    (node.blocked ? `, of which ${duration(node.blocked)} waiting` : "");

  function zoom(top) {
    const boxes = new Map();
    const add = (node, left, width, depth) => {
      const colour = `hsl(${node.blocked > node.ns / 2 ? 210 : hue(node.frame.module)} 75% 76%)`;
      const tell = () => fill(status, about(node));
      const attributes = {
        style: `left:${left * 100}%;width:${width * 100}%;top:${depth * ROW}px;--box:${colour}`,
        class: query ? (matches(node.frame.function, query) ? "found" : "faded") : "",
        title: about(node),
        tabindex: node === top ? 0 : -1,
        click: () => zoom(node).get(node).focus(),
        focus: tell,
        mouseenter: tell,
        keydown: (event) => move(event, node, boxes),
      };
      boxes.set(node, h("button", attributes, width > 0.015 && node.frame.function));
      return depth + 1;
    };
    const line = [top];
    while (line[0].parent) line.unshift(line[0].parent);
    let rows = line.reduce((depth, node) => add(node, 0, 1, depth), 0);
    const below = (node, left, depth) => {
      for (const child of children(node).filter((it) => it.ns >= NARROWEST * top.ns)) {
        rows = Math.max(rows, add(child, left, child.ns / top.ns, depth));
        below(child, left, depth + 1);
        left += child.ns / top.ns;
      }
    };
    below(top, 0, rows);
    fill(canvas, [...boxes.values()]).style.height = `${rows * ROW}px`;
    return boxes;
  }
  function move(event, node, boxes) {
    const siblings = node.parent ? children(node.parent) : [];
    const at = siblings.indexOf(node);
    const next = { ArrowUp: node.parent, ArrowDown: children(node)[0], ArrowLeft: siblings[at - 1], ArrowRight: siblings[at + 1] };
    if (event.key in next) event.preventDefault();
    (event.key === "Escape" ? zoom(root).get(root) : boxes.get(next[event.key]))?.focus();
  }
  if (!root.ns) return h("p", { class: "hint" }, "No such time was sampled.");
  zoom(root);
  return [fill(status, about(root)), canvas];
}

const children = (node) => [...node.children.values()].sort((one, other) => other.ns - one.ns);

/** All stacks, and then those of each thread name, the busiest first. */
function threads() {
  const groups = d3.groups(extras.stacks.stacks, (stack) => extras.stacks.threads[stack.thread] ?? "[unknown]");
  const named = groups.map(([name, stacks]) => ({ name, stacks, ns: d3.sum(stacks, (stack) => stack.time.cpu_ns) }));
  const ranked = d3.sort(named, (it) => -it.ns).map((it) => ({ title: `${it.name} (${duration(it.ns)})`, stacks: it.stacks }));
  return [{ title: "All", stacks: extras.stacks.stacks }, ...(ranked.length > 1 ? ranked : [])];
}

export function flame({ query }) {
  const [picture, list, choices] = [h("div", {}), h("div", {}), threads()];
  const chosen = { measure: 0, thread: 0 };
  const draw = (change) => {
    const { stacks } = choices[Object.assign(chosen, change).thread];
    fill(picture, graph(tree(stacks, MEASURES[chosen.measure]), query));
    fill(list, table(columns, functions(stacks), { query }));
  };
  const columns = [
    words("Function", (it) => it.function),
    words("Module", (it) => it.module),
    numbers("Own", (it) => it.own || null, duration),
    numbers("With callees", (it) => it.all || null, duration),
    numbers("Waiting, with callees", (it) => it.blocked || null, duration),
  ];
  const hint = "Width is time over all threads. Each module has a colour, and waiting is blue. Click or Enter zooms, arrows move, Escape zooms out.";
  const choosers = [
    chooser("Time", MEASURES.map((it) => it.title), (measure) => draw({ measure })),
    choices.length > 1 && chooser("Thread", choices.map((it) => it.title), (thread) => draw({ thread })),
  ];
  draw({});
  return [section("Flame graph", hint, choosers, picture), section("Functions", "Estimated from samples.", list)];
}
