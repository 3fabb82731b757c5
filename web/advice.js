// SPDX-License-Identifier: BSD-2-Clause
// The findings of `brprof advise`, which head the opening view.

import { html, note, panel } from "./dom.js";
import { linkToCode } from "./table.js";

// The others are folded away, so that the rest of the view stays in sight.
const SHOWN_AT_FIRST = 3;

/** @param {Finding} finding */
function findingItem(finding) {
  return html("li", {},
    html("span", { class: "cost", title: "The estimated share of CPU time at stake" },
      `${(100 * finding.cost).toFixed(finding.cost < 0.1 ? 1 : 0)}%`),
    html("div", {},
      html("h3", {}, linkToCode(finding.heading)),
      finding.source_line && html("code", {}, finding.source_line),
      html("p", {}, finding.evidence),
      html("p", {}, html("b", {}, "Try: "), finding.advice)));
}

/** @param {Advice} advice */
export function advicePanel(advice) {
  const items = advice.findings.map(findingItem);
  const folded = items.splice(SHOWN_AT_FIRST);
  const element = panel("Findings", [note(advice.verdict)],
    html("ol", {}, ...items),
    folded.length > 0 && html("details", {}, html("summary", {}, `${folded.length} more`),
      html("ol", {}, ...folded)),
    advice.remainder && note(advice.remainder),
    ...advice.notes.map(note));

  element.classList.add("advice");
  return element;
}
