// SPDX-License-Identifier: BSD-2-Clause
// The opening view: what to change, what was sampled, the hottest functions, and the flame graph.

import { advicePanel } from "./advice.js";
import { html, note, panel } from "./dom.js";
import { grouped, percent } from "./figures.js";
import { flamePanel } from "./flame.js";
import { TableView, markNotes } from "./table.js";

const HOTTEST_FUNCTIONS = 8;
const NOTABLY_UNDECIDED = 0.03;

/** @param {Report} report */
function factsPanel(report) {
  const { samples, branches, mispredicted = 0, predicted = 0 } = report.totals;
  const reported = mispredicted + predicted;
  const { misprediction_rate: estimate, undecided = 0, warning } = report.estimates || {};
  const facts = [
    ["Samples", grouped(samples)],
    ["Branches", branches ? grouped(branches) : ""],
    ["Mispredicted", reported ? percent(mispredicted / reported) : ""],
    ["Est. mispredicted", estimate === undefined ? "" : percent(estimate)],
    [report.of_fleet ? "Programs" : "Processes", grouped(report.process_count)],
    ["Source", report.source],
  ].filter(([, value]) => value);

  return panel("Profile", [],
    html("dl", { class: "facts" }, ...facts.map(([name, value]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value)))),
    report.predicted && note("The branches are worked out from the code, not recorded."),
    report.weighted && note("Counts are weighted, as traces start more often in slow code."),
    estimate !== undefined && html("p", { class: "note" },
      html("a", { href: "#mispredictions" }, "Mispredictions"),
      " are estimated from look-ahead's traces, not measured."),
    undecided >= NOTABLY_UNDECIDED && note(`${percent(undecided)} of the traces ended at a ` +
      "branch on an unknown value. Those executions have no estimate."),
    estimate !== undefined && warning && note(warning),
    ...report.left_out.map((text) => note(`Left out: ${text}.`)),
    html("details", {}, html("summary", {}, "How it was sampled, and what was lost"),
      html("pre", {}, report.summary)));
}

/**
 * @param {Report} report
 * @param {Table} table
 */
function hottestPanel(report, table) {
  const rows = table.rows.slice(0, HOTTEST_FUNCTIONS);
  const link = html("a", { href: `#${table.name}` }, `More of ${grouped(table.matched)}`);

  return panel("Hottest functions", [table.matched > rows.length && link],
    new TableView(table, rows).element, ...markNotes(report, rows));
}

/** @param {Report} report */
export function overviewPage(report) {
  const functions = report.tables.find((table) => table.name === "functions");

  return html("div", {},
    advicePanel(report.advice),
    html("div", { class: "overview" }, functions && hottestPanel(report, functions),
      factsPanel(report)),
    report.flame.weights.samples ? flamePanel(report) : note("This selection has no stacks."));
}
