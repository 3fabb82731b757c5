// SPDX-License-Identifier: BSD-2-Clause
// The page of one function: its source, instructions and graph, which share a chosen block.

import { centerIn, html, note } from "./dom.js";
import { grouped, rateOf } from "./figures.js";
import { graphPanel } from "./graph.js";
import { instructionPanel, sourcePanel } from "./listings.js";

/**
 * Marks the block and its lines wherever they are shown, and brings them into view.
 * @param {HTMLElement} page
 * @param {Annotation} annotation
 * @param {number} index
 */
function chooseBlock(page, annotation, index) {
  const lines = (annotation.blocks[index].instructions || [])
    .map((instruction) => `[data-line="${instruction.source}:${instruction.line}"]`);

  page.querySelectorAll(".chosen").forEach((element) => element.classList.remove("chosen"));
  page.querySelectorAll([`[data-block="${index}"]`, ...new Set(lines)].join())
    .forEach((element) => element.classList.add("chosen"));

  for (const pane of page.querySelectorAll(".scroll")) {
    const first = pane.querySelector(".chosen");
    if (first) {
      centerIn(pane, first);
    }
  }
}

/**
 * Finds the block to choose at first: the one that holds the offset, or else the hottest.
 * @param {Annotation} annotation
 * @param {string | undefined} offset
 */
function firstBlock({ blocks }, offset) {
  const holder = blocks.findIndex((block) =>
    (block.instructions || []).some((instruction) => instruction.offset === offset));

  return holder >= 0 ? holder : blocks.reduce(
    (best, block, index) => (block.share || 0) > (blocks[best].share || 0) ? index : best, 0);
}

/**
 * @param {Report} report
 * @param {number} current
 */
function functionChooser(report, current) {
  const options = report.functions.map((annotation, index) =>
    html("option", { value: index }, `${rateOf(annotation, "share")}  ${annotation.name}`));
  const chooser = html("select", { "aria-label": "Function", id: "function" }, ...options);

  chooser.value = String(current);
  chooser.addEventListener("change", () => location.assign(`#code/${chooser.value}`));
  return chooser;
}

/**
 * @param {HTMLElement} parent must already be in the document, as scrolling needs its size
 * @param {Report} report
 * @param {number} index
 * @param {string | undefined} offset
 */
export function showCode(parent, report, index, offset) {
  const annotation = report.functions[index];
  const page = html("div", { class: "code" });
  const choose = (/** @type {number} */ block) => chooseBlock(page, annotation, block);
  const facts = `in ${annotation.binary}, ${grouped(annotation.samples)} samples`;

  page.append(
    html("div", { class: "listings" },
      annotation.sources.some((file) => file.has_text) && sourcePanel(annotation),
      instructionPanel(annotation)),
    graphPanel(report, annotation, choose));
  parent.replaceChildren(
    html("div", { class: "chooser" }, functionChooser(report, index), note(facts)),
    ...annotation.left_out.map((text) => note(`Left out: ${text}`)),
    page,
    note(report.marks[0]));
  if (annotation.blocks.some((block) => block.inferred)) {
    parent.append(note(report.marks[2]));
  }

  if (annotation.blocks.length) {
    choose(firstBlock(annotation, offset));
  }
}
