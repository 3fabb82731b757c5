// SPDX-License-Identifier: BSD-2-Clause
// A function's control-flow graph. dagre places the blocks; edges are as thick as their counts.

import { button, centerIn, html, note, panel, svg, withShare } from "./dom.js";
import { doubt, grouped, lineOf, meanOf, offsetIn, percent, rateOf } from "./figures.js";
import { runsOf, runsText } from "./figures.js";

// dagre's time grows faster than the number of blocks, and a larger graph is unreadable anyway.
const MOST_BLOCKS = 80;
const THICKEST_EDGE = 9;
const CHARACTER_WIDTH = 7.3;
const LINE_HEIGHT = 16;
const ARROW_LENGTH = 8;
const OWN_LOOP_REACH = 30;
const SMALLEST_FITTED_SCALE = 0.75;

/** @typedef {{ from: number, to: number, name: string, label: string, flow: Successor }} Edge */

/**
 * Chooses the hottest blocks to draw, and gives their indices in the order of the code.
 * @param {Annotation} annotation
 */
function chooseBlocks({ blocks }) {
  const heat = (/** @type {number} */ index) => runsOf(blocks[index]) || blocks[index].share || 0;

  return [...blocks.keys()]
    .filter((index) => !blocks[index].folded)
    .sort((a, b) => heat(b) - heat(a))
    .slice(0, MOST_BLOCKS)
    .sort((a, b) => a - b);
}

/**
 * @param {Annotation} annotation
 * @param {number} index
 */
function blockText(annotation, index) {
  const block = annotation.blocks[index];
  const first = (block.instructions || [])[0];
  const loop = annotation.loops.find((each) => each.header === index);
  const figures = [rateOf(block, "share"), block.count ? `${runsText(block)} runs` : ""];

  return [
    `${offsetIn(annotation, first.offset)} ${lineOf(annotation, first).slice(-28)}`.trim(),
    figures.filter(Boolean).join(", "),
    loop && loop.trips ? `loop of ${meanOf(loop, "trips")} trips` : "",
  ].filter(Boolean);
}

/**
 * @param {Annotation} annotation
 * @param {number[]} drawn
 * @param {number} thinBelow
 * @returns {Edge[]}
 */
function chooseEdges(annotation, drawn, thinBelow) {
  return drawn.flatMap((from) => {
    const flows = annotation.blocks[from].successors || [];
    const total = flows.reduce((sum, flow) => sum + (runsOf(flow) || 0), 0);
    const seen = flows.reduce((sum, flow) => sum + (flow.count || 0), 0);
    const inferred = flows.some((flow) => doubt(flow, "count"));
    const divides = flows.length > 1 && flows.every((flow) => flow.count !== undefined);

    return flows.flatMap((flow, index) => {
      const runs = runsOf(flow);
      const share = divides && runs && runs < total ? percent(runs / total) : "";
      const label = share && (inferred ? `${share}?` : seen < thinBelow ? `~${share}` : share);

      return flow.block !== undefined && drawn.includes(flow.block)
        ? [{ from, to: flow.block, name: String(index), label, flow }]
        : [];
    });
  });
}

/**
 * @param {Annotation} annotation
 * @param {number[]} drawn
 * @param {Edge[]} edges
 */
function placeBlocks(annotation, drawn, edges) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });

  graph.setGraph({ nodesep: 24, ranksep: 36, edgesep: 16, marginx: 24, marginy: 12 });
  for (const index of drawn) {
    const lines = blockText(annotation, index);
    graph.setNode(String(index), {
      width: CHARACTER_WIDTH * Math.max(...lines.map((line) => line.length)) + 20,
      height: LINE_HEIGHT * lines.length + 12,
    });
  }
  for (const { from, to, name, label, flow } of edges) {
    const width = CHARACTER_WIDTH * label.length + (from === to ? 2 * OWN_LOOP_REACH : 0);
    const weight = 1 + Math.round(Math.log2(1 + (runsOf(flow) || 0)));
    graph.setEdge(String(from), String(to), { width, height: 12, weight, labelpos: "c" }, name);
  }
  dagre.layout(graph);
  return graph;
}

/**
 * Routes an edge from a block to itself. dagre's own route would not touch the block.
 * @param {Point & Size} box
 */
function ownLoop({ x, y, width, height }) {
  const side = x + width / 2;
  const far = side + OWN_LOOP_REACH;
  const [above, below] = [y - height / 4, y + height / 4];

  return [{ x: side, y: below }, { x: far, y: below }, { x: far, y: above }, { x: side, y: above }];
}

/**
 * Makes an edge's SVG paths: a curve along the points, and an arrowhead that ends at the last.
 * @param {Point[]} points
 * @param {number} thickness
 */
function arrowPaths(points, thickness) {
  const [before, tip] = points.slice(-2);
  const distance = Math.hypot(tip.x - before.x, tip.y - before.y) || 1;
  const along = { x: (tip.x - before.x) / distance, y: (tip.y - before.y) / distance };
  const length = ARROW_LENGTH + thickness / 2;
  const base = { x: tip.x - along.x * length, y: tip.y - along.y * length };
  const wing = 3.5 + thickness / 2;
  const bends = points.slice(1, -1).map((point, index, all) => {
    const next = all[index + 1];
    const end = next ? { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 } : base;
    return `Q${point.x},${point.y} ${end.x},${end.y}`;
  });

  return {
    line: `M${points[0].x},${points[0].y} ${bends.join(" ")} L${base.x},${base.y}`,
    head: `M${tip.x},${tip.y} L${base.x - along.y * wing},${base.y + along.x * wing} ` +
      `L${base.x + along.y * wing},${base.y - along.x * wing} Z`,
  };
}

/**
 * @param {DagreGraph} graph
 * @param {Edge} edge
 * @param {number} highest the highest count of any edge, which is drawn the thickest
 */
function drawEdge(graph, { from, to, name, label, flow }, highest) {
  const placed = graph.edge(String(from), String(to), name);
  const points = from === to ? ownLoop(graph.node(String(from))) : placed.points;
  const at = from === to
    ? { x: points[1].x + OWN_LOOP_REACH, y: (points[1].y + points[2].y) / 2 }
    : placed;
  const thickness = 1 + (THICKEST_EDGE - 1) * (runsOf(flow) || 0) / highest;
  const paths = arrowPaths(points, thickness);
  const kinds = `edge${flow.taken ? " taken" : ""}${flow.count ? "" : " unseen"}`;

  return svg("g", { class: kinds, "data-count": flow.count },
    svg("title", {}, `${flow.taken ? "Taken" : "Falls through"} ${runsText(flow)}`),
    svg("path", { class: "line", d: paths.line, "stroke-width": thickness }),
    svg("path", { class: "head", d: paths.head }),
    label && svg("text", { x: at.x, y: at.y + 4 }, label));
}

/**
 * @param {Annotation} annotation
 * @param {DagreGraph} graph
 * @param {number} index
 * @param {(block: number) => void} choose
 */
function drawBlock(annotation, graph, index, choose) {
  const { x, y, width, height } = graph.node(String(index));
  const { share } = annotation.blocks[index];
  const top = y - height / 2;
  const element = svg("g", {
    class: `block${share === undefined ? " unseen" : ""}`,
    role: "button",
    tabindex: 0,
    "data-block": index,
  }, svg("rect", { x: x - width / 2, y: top, width, height, rx: 5 }),
  ...blockText(annotation, index).map((line, row) =>
    svg("text", { x, y: top + 2 + LINE_HEIGHT * (row + 1) }, line)));

  element.addEventListener("click", () => choose(index));
  element.addEventListener("keydown", (event) => event.key === "Enter" && choose(index));
  return withShare(element, Math.sqrt(share || 0));
}

/**
 * Makes the picture fit its pane once that has a size, and gives the buttons that zoom it.
 * @param {HTMLElement} pane
 * @param {SVGElement} picture
 * @param {Size} size
 */
function zoomControls(pane, picture, size) {
  let scale = 0;
  const zoom = (/** @type {number} */ wanted) => {
    scale = Math.min(Math.max(wanted, 0.05), 3);
    picture.style.width = `${size.width * scale}px`;
    picture.style.height = `${size.height * scale}px`;
    const chosen = picture.querySelector(".chosen");
    if (chosen) {
      centerIn(pane, chosen);
    }
  };
  const fitted = () => Math.min(1, (pane.clientWidth - 20) / size.width);

  new ResizeObserver(() => scale || zoom(Math.max(fitted(), SMALLEST_FITTED_SCALE))).observe(pane);
  return [
    button("\u2212", () => zoom(scale / 1.25), { "aria-label": "Zoom out" }),
    button("+", () => zoom(scale * 1.25), { "aria-label": "Zoom in" }),
    button("Fit", () => zoom(Math.min(fitted(), pane.clientHeight / size.height))),
  ];
}

/**
 * @param {Report} report
 * @param {Annotation} annotation
 * @param {(block: number) => void} choose
 */
export function graphPanel(report, annotation, choose) {
  const drawn = chooseBlocks(annotation);
  if (typeof dagre === "undefined" || drawn.length === 0) {
    return panel("Control flow", [], note(drawn.length
      ? "This brprof was built without dagre, which lays out the graph."
      : "No block was seen."));
  }

  const edges = chooseEdges(annotation, drawn, report.thin_below);
  const graph = placeBlocks(annotation, drawn, edges);
  const highest = Math.max(1, ...edges.map((edge) => runsOf(edge.flow) || 0));
  const size = { width: graph.graph().width + OWN_LOOP_REACH, height: graph.graph().height };
  const picture = svg("svg", { class: "graph", viewBox: `0 0 ${size.width} ${size.height}` },
    ...edges.map((edge) => drawEdge(graph, edge, highest)),
    ...drawn.map((index) => drawBlock(annotation, graph, index, choose)));
  const pane = html("div", { class: "scroll" }, picture);
  const part = drawn.length < annotation.blocks.length
    ? ` Shown are the hottest ${drawn.length} of ${grouped(annotation.blocks.length)} blocks.`
    : "";

  return panel("Control flow", zoomControls(pane, picture, size), pane,
    note(`Blue edges are taken, grey ones fall through, dashed ones were not seen.${part}`));
}
