// SPDX-License-Identifier: BSD-2-Clause
// Draws the flame graph, callers above their callees, and lets mouse and keyboard explore it.

import { button, html, note, panel, searchBox } from "./dom.js";
import { grouped, percent } from "./figures.js";
import { FlameTree } from "./flame_tree.js";

const ROW_HEIGHT = 20;
const NARROWEST_PIXELS = 2;
const NARROWEST_NAMED_PIXELS = 24;

/**
 * Hashes a function's name to a shade from 0 to 1, so that its color is the same everywhere.
 * @param {string} name
 */
function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) {
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  }
  return hash / 1009;
}

/**
 * @param {HTMLElement} element
 * @param {import("./flame_tree.js").Box} box
 */
function placeBox(element, box) {
  element.style.top = `${box.depth * ROW_HEIGHT}px`;
  element.style.left = `${100 * box.left}%`;
  element.style.width = `${100 * box.width}%`;
  return element;
}

class FlameGraph {
  /** @param {Report} report */
  constructor(report) {
    this.tree = new FlameTree(report.flame);
    this.thinBelow = report.thin_below;
    this.measure = "samples";
    this.top = 0;
    this.current = 0;
    this.searchText = "";
    /** @type {import("./flame_tree.js").Box[]} */
    this.boxes = [];
    this.status = html("div", { class: "status", role: "status" });
    this.found = html("span", { class: "note found", role: "status" });
    this.resetButton = button("Reset zoom", () => this.zoom(0));
    this.canvas = html("div",
      { class: "flame", role: "tree", tabindex: 0, "aria-label": "Flame graph" });

    this.canvas.addEventListener("click", (event) => this.zoom(this.nodeOf(event)));
    this.canvas.addEventListener("mouseover", (event) => this.describe(this.nodeOf(event)));
    this.canvas.addEventListener("mouseleave", () => this.describe(this.current));
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("resize", () => this.draw());
  }

  /** @param {Event} event */
  nodeOf(event) {
    const node = event.target instanceof HTMLElement ? event.target.dataset.node : undefined;
    return node === undefined ? this.top : Number(node);
  }

  /** @param {number} node */
  zoom(node) {
    this.top = this.current = node;
    this.draw();
  }

  /** @param {string} measure */
  weigh(measure) {
    this.measure = measure;
    this.tree.weights = this.tree.data.weights[measure];
    this.zoom(this.tree.weights[this.top] ? this.top : 0);
  }

  /** @param {string} text */
  search(text) {
    this.searchText = text;
    this.draw();
  }

  /** @param {number} node */
  describe(node) {
    const frame = this.tree.frame(node);
    const weight = this.tree.weights[node];
    const thin = this.tree.data.weights.samples[node] < this.thinBelow ? "~" : "";
    const share = thin + percent(weight / this.tree.weights[0]);
    const where = frame.kind === "inlined" ? "inlined" : frame.binary;

    this.status.replaceChildren(
      html("strong", {}, frame.name),
      html("span", {}, `${where ? `${where}, ` : ""}${grouped(weight)} ${this.measure}, ${share}`),
      frame.function === undefined ? "" : html("a", { href: `#code/${frame.function}` }, "Code"));
  }

  /** @param {number} node */
  select(node) {
    for (const [each, selected] of [[this.current, "false"], [node, "true"]]) {
      const element = this.canvas.querySelector(`#frame-${each}`);
      if (element) {
        element.setAttribute("aria-selected", String(selected));
      }
    }
    this.current = node;
    this.canvas.setAttribute("aria-activedescendant", `frame-${node}`);
    this.describe(node);
  }

  /**
   * Finds the box that an arrow key moves the selection to, if there is one.
   * @param {string} key
   */
  neighbour(key) {
    const parents = this.tree.data.parents;
    const index = this.boxes.findIndex((box) => box.node === this.current);
    const beside = this.boxes[index + (key === "ArrowLeft" ? -1 : 1)];

    if (key === "ArrowUp") {
      return this.boxes.find((box) => box.node === parents[this.current]);
    }
    if (key === "ArrowDown") {
      return this.boxes.find((box) => parents[box.node] === this.current);
    }
    return beside && beside.depth === this.boxes[index].depth ? beside : undefined;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) {
      return;
    }
    if (event.key.startsWith("Arrow")) {
      const box = this.neighbour(event.key);
      if (box) {
        this.select(box.node);
        this.canvas.children[this.boxes.indexOf(box)].scrollIntoView({ block: "nearest" });
      }
    } else if (event.key === "Enter" || event.key === "Escape") {
      this.zoom(event.key === "Enter" ? this.current : 0);
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * @param {import("./flame_tree.js").Box} box
   * @param {number} pixels the width of the whole graph
   * @param {boolean[] | undefined} matches during a search, whether each frame matches
   */
  drawBox(box, pixels, matches) {
    const frame = this.tree.frame(box.node);
    const matched = matches && box.node > 0 && matches[this.tree.data.node_frames[box.node]];
    const element = html("div", {
      id: `frame-${box.node}`,
      class: `${frame.kind}${matched ? " match" : ""}`,
      role: "treeitem",
      "aria-level": box.depth + 1,
      "aria-label": frame.name,
      "data-node": box.node,
    }, box.width * pixels >= NARROWEST_NAMED_PIXELS && frame.name);

    element.style.setProperty("--shade", shadeOf(frame.name).toFixed(2));
    return placeBox(element, box);
  }

  draw() {
    const pixels = this.canvas.clientWidth || window.innerWidth;
    const found = this.searchText ? this.tree.search(this.searchText) : undefined;
    const drawn = document.createDocumentFragment();
    const { boxes, rests } = this.tree.layOut(this.top, NARROWEST_PIXELS / pixels);

    this.boxes = boxes;
    for (const box of boxes) {
      drawn.append(this.drawBox(box, pixels, found && found.frames));
    }
    for (const box of rests) {
      const attributes = { class: "rest", title: "Too narrow to draw", "data-node": box.node };
      drawn.append(placeBox(html("div", attributes), box));
    }
    this.canvas.replaceChildren(drawn);
    this.canvas.style.height = `${(boxes[boxes.length - 1].depth + 2) * ROW_HEIGHT}px`;
    this.canvas.classList.toggle("searching", Boolean(found));
    this.found.textContent =
      found ? `${percent(found.weight / this.tree.weights[0])} of ${this.measure} match` : "";
    this.resetButton.disabled = this.top === 0;
    this.select(this.boxes.some((box) => box.node === this.current) ? this.current : this.top);
  }
}

/** @param {Report} report */
export function flamePanel(report) {
  const graph = new FlameGraph(report);
  const measures = Object.keys(report.flame.weights).map((name) => html("option", {}, name));
  const chooser = html("select", {}, ...measures);
  const controls = [
    graph.found,
    searchBox("Search functions", (text) => graph.search(text)),
    html("label", {}, "Weight ", chooser),
    graph.resetButton,
  ];
  const leftOut = report.flame.left_out;

  chooser.addEventListener("change", () => graph.weigh(chooser.value));
  graph.draw();
  return panel("Flame graph", controls, graph.status,
    html("div", { class: "scroll tall", tabindex: -1 }, graph.canvas),
    note("Click to zoom. By keyboard: the arrows move, Enter zooms, and Escape resets."),
    leftOut ? note(`The ${grouped(leftOut)} thinnest frames count only in their callers.`) : "");
}
