// SPDX-License-Identifier: BSD-2-Clause
// Reads the data, and shows the page that the URL names: #branches, or #code/FUNCTION/OFFSET.

import { showCode } from "./code.js";
import { html } from "./dom.js";
import { overviewPage } from "./overview.js";
import { tablePage } from "./table.js";
import { themeButton } from "./theme.js";

/** @param {string} selector */
function partOfPage(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {Report} report */
function drawHeader(report) {
  const names = ["overview", ...report.tables.map((table) => table.name)];
  const others = report.process_count > 1 ? ` and ${report.process_count - 1} more` : "";
  const subject = (report.title || "no samples") + others;

  if (report.functions.length) {
    names.push("code");
  }
  document.title = `${subject} \u2013 brprof`;
  partOfPage("header").append(
    html("h1", {}, "brprof ", html("span", {}, subject)),
    html("nav", {}, ...names.map((name) =>
      html("a", { href: `#${name}` }, name[0].toUpperCase() + name.slice(1)))),
    themeButton());
}

/**
 * A page is made when it is first shown, and then kept, so that its zoom and sort order last.
 * @type {Map<Table | undefined, HTMLElement>}
 */
const keptPages = new Map();

/** @param {Report} report */
function showPage(report) {
  const [name, number, offset] = location.hash.slice(1).split("/");
  const table = report.tables.find((each) => each.name === name);
  const index = Number(number || 0);
  const isCode = name === "code" && index in report.functions;
  const main = partOfPage("main");

  if (isCode) {
    showCode(main, report, index, offset);
  } else {
    const page = keptPages.get(table) || (table ? tablePage(report, table) : overviewPage(report));
    keptPages.set(table, page);
    main.replaceChildren(page);
  }

  const current = `#${isCode || table ? name : "overview"}`;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === current ? "page" : "false");
  }
}

/**
 * Shows the page of a new URL, and restores the focus if its element left with the old page.
 * @param {Report} report
 */
function changePage(report) {
  const focused = document.activeElement;

  showPage(report);
  window.scrollTo(0, 0);
  if (focused && !focused.isConnected) {
    (document.getElementById(focused.id) || partOfPage("main")).focus({ preventScroll: true });
  }
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const input = document.querySelector("input");

  if (event.key === "/" && input && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
}

function start() {
  /** @type {Report} */
  const report = JSON.parse(partOfPage("#data").textContent || "");

  drawHeader(report);
  showPage(report);
  window.addEventListener("hashchange", () => changePage(report));
  window.addEventListener("keydown", focusSearch);
}

start();
