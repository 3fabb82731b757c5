// SPDX-License-Identifier: BSD-2-Clause
// A function's source and its instructions, each with their counts.

import { html, note, panel, withShare } from "./dom.js";
import { doubt, grouped, lineOf, meanOf, offsetIn, rateOf, runsText } from "./figures.js";

/**
 * A row of a listing has one cell for each column, or else a caption that spans all columns.
 * @typedef {object} ListingRow
 * @property {string[]} [cells]
 * @property {string} [caption]
 * @property {number} [heat] the strength of the row's tint, from 0 to 1
 * @property {import("./dom.js").Attributes} [attributes]
 */

/**
 * Makes a panel with a table of the rows, without the columns that are empty in every row.
 * @param {string} title
 * @param {[string, string][]} columns the title and the CSS class of each column
 * @param {ListingRow[]} rows
 * @param {string} legend
 */
function listing(title, columns, rows, legend) {
  const shown = [...columns.keys()].filter((i) => rows.some(({ cells }) => cells && cells[i]));
  const head = html("tr", {},
    ...shown.map((index) => html("th", { class: columns[index][1] }, columns[index][0])));
  const body = html("tbody");

  for (const { cells, caption, heat, attributes } of rows) {
    const content = cells
      ? shown.map((index) => html("td", { class: columns[index][1] }, cells[index]))
      : [html("td", { class: "caption", colspan: shown.length }, caption)];
    body.append(withShare(html("tr", attributes, ...content), heat || 0));
  }

  const table = html("table", { class: "listing" }, html("thead", {}, head), body);
  return panel(title, [], html("div", { class: "scroll", tabindex: 0 }, table), note(legend));
}

/**
 * Gives the title of the column of misprediction rates, and what the legend must say of it.
 * @param {Annotation} annotation
 */
function ratesOf(annotation) {
  const instructions = annotation.blocks.flatMap((block) => block.instructions || []);

  return instructions.some((instruction) => instruction.estimated)
    ? { title: "Est. missed", legend: " Est. is estimated from look-ahead's traces, not measured." }
    : { title: "Mispredicted", legend: "" };
}

/**
 * Says how many traces ended at an instruction or a line, and why, on a line for each reason.
 * @param {{ trace_ends?: Record<string, number> }} item
 */
function endsText({ trace_ends: ends = {} }) {
  return Object.entries(ends).map(([reason, count]) => {
    const verb = count === 1 ? "trace ends" : "traces end";
    return `\n  ^ ${grouped(count)} ${verb} here: ${reason.replace(/_/g, " ")}`;
  }).join("");
}

/**
 * @param {Annotation} annotation
 * @param {number | undefined} samples
 */
function heatOf(annotation, samples) {
  return Math.sqrt((samples || 0) / (annotation.samples || 1));
}

/**
 * @param {Annotation} annotation
 * @param {SourceFile} file
 * @param {number} fileIndex
 * @returns {ListingRow[]}
 */
function sourceRows(annotation, file, fileIndex) {
  const warning = file.newer ? " (newer than the binary, so lines may have moved)" : "";

  return [{ caption: file.file + warning }, ...file.lines.map((line, index) => {
    const rates = (/** @type {"taken_rate" | "misprediction_rate"} */ key) =>
      (line.branches || []).map((branch) => rateOf(branch, key)).join("\n").trimEnd();
    const follows = index === 0 || file.lines[index - 1].line + 1 === line.line;

    return {
      cells: [grouped(line.samples), grouped(line.weighted_runs ?? line.runs) + doubt(line, "runs"),
        rates("taken_rate"), rates("misprediction_rate"), String(line.line),
        (line.text || "") + endsText(line)],
      heat: heatOf(annotation, line.samples),
      attributes: { "data-line": `${fileIndex}:${line.line}`, class: follows ? "" : "first" },
    };
  })];
}

/** @param {Annotation} annotation */
export function sourcePanel(annotation) {
  /** @type {[string, string][]} */
  const columns = [["Samples", "figure"], ["Runs", "figure"], ["Taken %", "figure"],
    [ratesOf(annotation).title, "figure"], ["Line", "figure faint"], ["Source", "text"]];
  const rows = annotation.sources.flatMap((file, index) => sourceRows(annotation, file, index));

  return listing("Source", columns, rows,
    "Taken % is that of the machine's branch, which may test the opposite of the source." +
    ratesOf(annotation).legend);
}

/**
 * @param {Annotation} annotation
 * @param {Block} block
 * @param {number} blockIndex
 * @returns {ListingRow[]}
 */
function blockRows(annotation, block, blockIndex) {
  const figures = [rateOf(block, "share"), runsText(block), meanOf(block, "mean_cycles")];

  return (block.instructions || []).map((instruction, index) => {
    const targets = (instruction.targets || []).map((target) => {
      const { symbol, offset, address } = target.to;
      const inside = symbol === annotation.function && offset && offsetIn(annotation, offset);
      return `\n  ${rateOf(target, "target_share")} to ${inside || symbol || offset || address}`;
    });

    return {
      cells: [...(index ? ["", "", ""] : figures), grouped(instruction.samples),
        rateOf(instruction, "taken_rate"), rateOf(instruction, "misprediction_rate"),
        offsetIn(annotation, instruction.offset),
        (instruction.text || "") + endsText(instruction) + targets.join(""),
        lineOf(annotation, instruction)],
      heat: heatOf(annotation, instruction.samples),
      attributes: {
        "data-block": blockIndex,
        class: `${index ? "" : "first"}${block.share === undefined ? " unseen" : ""}`,
      },
    };
  });
}

/**
 * Gives a caption for the loop that a block heads, if its trip counts are known.
 * @param {Annotation} annotation
 * @param {number} blockIndex
 * @returns {ListingRow[]}
 */
function tripRows(annotation, blockIndex) {
  return annotation.loops
    .filter((loop) => loop.header === blockIndex && loop.trip_counts_text)
    .map((loop) => ({ caption: `loop, est. trips ${loop.trip_counts_text}` }));
}

/** @param {Annotation} annotation */
export function instructionPanel(annotation) {
  /** @type {[string, string][]} */
  const columns = [["Share", "figure"], ["Runs", "figure"], ["Cycles", "figure"],
    ["Samples", "figure"], ["Taken %", "figure"], [ratesOf(annotation).title, "figure"],
    ["Offset", "figure faint"], ["Instruction", "text"], ["Line", "faint"]];
  const timed = annotation.blocks.some((block) => block.mean_cycles);
  let folded = 0;

  const rows = annotation.blocks.flatMap((block, index, blocks) => {
    folded = block.folded ? folded + block.folded : 0;
    if (!block.folded) {
      return [...tripRows(annotation, index), ...blockRows(annotation, block, index)];
    }
    return index + 1 < blocks.length && blocks[index + 1].folded
      ? []
      : [{ caption: `${grouped(folded)} instructions that were not seen to run` }];
  });

  return listing("Instructions", columns, rows,
    `Share is a block's part of the function's ${annotation.measure}.` +
    (timed ? " Cycles are an estimate for one run." : "") + ratesOf(annotation).legend);
}
