// SPDX-License-Identifier: BSD-2-Clause
// Shows a view as a table that can be sorted and filtered. A row expands to its callers or targets.

import { button, html, note, panel, searchBox, withShare } from "./dom.js";
import { grouped } from "./figures.js";

// The text columns for the type, the line and the binary are narrow. The others share the width.
const SHORT_COLUMNS = 3;

/**
 * Gives the cell's text, as a link if its function has a page.
 * @param {Cell} cell
 */
export function linkToCode(cell) {
  const href = `#code/${cell.function}${cell.offset ? `/${cell.offset}` : ""}`;
  return cell.function === undefined ? cell.text : html("a", { href }, cell.text);
}

/**
 * @param {Column} column
 * @param {Cell} cell
 * @param {number} highest the column's highest value, whose bar fills the cell
 */
function tableCell(column, cell, highest) {
  if (column.figure) {
    const kinds = `figure${cell.thin ? " thin" : ""}${column.bar ? " bar" : ""}`;
    const element = html("td", { class: kinds }, cell.text);
    return column.bar ? withShare(element, (cell.value || 0) / highest) : element;
  }
  return html("td", { class: "name", title: cell.text }, linkToCode(cell));
}

/**
 * Ranks a figure so that thinly sampled ones, and then unknown ones, sort last in either direction.
 * @param {Cell} cell
 */
function standing(cell) {
  return cell.value === undefined ? 2 : Number(Boolean(cell.thin));
}

export class TableView {
  /**
   * @param {Table} table
   * @param {Row[]} rows
   */
  constructor(table, rows) {
    const hasText = (/** @type {Row} */ row, /** @type {number} */ index) =>
      [row.cells, ...(row.details || [])].some((cells) => cells[index].text);

    this.columns = table.columns;
    this.rows = rows;
    this.shown = [...table.columns.keys()].filter((i) => rows.some((row) => hasText(row, i)));
    this.highest = table.columns.map((_, index) =>
      Math.max(Number.MIN_VALUE, ...rows.map((row) => row.cells[index].value || 0)));
    this.opens = rows.some((row) => row.details);
    this.openAtFirst = table.name === "indirect";
    this.filterText = "";
    this.order = { column: -1, descending: false };
    this.headers = this.shown.map((index) => this.header(index));
    this.body = html("tbody");

    const names = table.columns.filter((column) => !column.figure).length;
    const corner = this.opens && html("th", { "aria-label": "Details" });
    const head = html("thead", {}, html("tr", {}, corner, ...this.headers));
    this.element = html("div", { class: "scroll" }, html("table", {}, head, this.body));
    this.element.style.setProperty("--long-columns", String(Math.max(1, names - SHORT_COLUMNS)));
    this.draw();
  }

  /** @param {number} index */
  header(index) {
    const column = this.columns[index];
    const sorter = button(column.title, () => this.sortBy(index), { title: column.meaning });
    return html("th", { scope: "col", class: column.figure ? "figure" : "name" }, sorter);
  }

  /** @param {number} column */
  sortBy(column) {
    const again = this.order.column === column;
    const descending = again ? !this.order.descending : Boolean(this.columns[column].figure);

    this.order = { column, descending };
    this.headers.forEach((header) => header.removeAttribute("aria-sort"));
    this.headers[this.shown.indexOf(column)]
      .setAttribute("aria-sort", descending ? "descending" : "ascending");
    this.draw();
  }

  /**
   * @param {Row} first
   * @param {Row} second
   */
  compare(first, second) {
    const { column, descending } = this.order;
    const [a, b] = [first.cells[column], second.cells[column]];
    const sign = descending ? -1 : 1;

    if (!this.columns[column].figure) {
      return sign * a.text.localeCompare(b.text);
    }
    return standing(a) - standing(b) || sign * ((a.value || 0) - (b.value || 0));
  }

  /** @param {string} text */
  filter(text) {
    this.filterText = text;
    this.draw();
  }

  /** @param {Row} row */
  passes(row) {
    return [row.cells, ...(row.details || [])].some((cells) => cells.some((cell, index) =>
      !this.columns[index].figure && cell.text.toLowerCase().includes(this.filterText)));
  }

  /**
   * @param {Cell[]} cells
   * @param {string} [kind]
   */
  line(cells, kind) {
    return html("tr", { class: kind }, this.opens && html("td", { class: "opener" }),
      ...this.shown.map((index) => tableCell(this.columns[index], cells[index],
        kind ? 1 : this.highest[index])));
  }

  /** @param {string} text */
  message(text) {
    const cell = html("td", { colspan: this.shown.length + Number(this.opens) }, text);
    return html("tr", { class: "detail" }, cell);
  }

  /** @param {Row} row */
  addRow(row) {
    const line = this.body.appendChild(this.line(row.cells));
    /** @type {HTMLElement[]} */
    let details = [];

    const toggle = () => {
      const open = details.length === 0;
      details.forEach((detail) => detail.remove());
      details = open ? (row.details || []).map((cells) => this.line(cells, "detail")) : [];
      if (open && row.more) {
        details.push(this.message(`and ${grouped(row.more)} more`));
      }
      line.after(...details);
      opener.setAttribute("aria-expanded", String(open));
    };
    const opener = button("", toggle, { "aria-expanded": "false", "aria-label": "Details" });

    if (row.details) {
      line.children[0].append(opener);
    }
    if (row.details && this.openAtFirst) {
      toggle();
    }
  }

  draw() {
    const rows = this.rows.filter((row) => this.passes(row));

    if (this.order.column >= 0) {
      rows.sort((a, b) => this.compare(a, b));
    }
    this.body.replaceChildren();
    rows.forEach((row) => this.addRow(row));
    if (rows.length === 0) {
      this.body.append(this.message("No row matches the filter."));
    }
  }
}

/**
 * Makes the footnotes that explain the marks, such as "~", which occur in these rows.
 * @param {Report} report
 * @param {Row[]} rows
 */
export function markNotes(report, rows) {
  const isMarked = (/** @type {Cell} */ cell, /** @type {string} */ sign) =>
    sign === "~" ? cell.thin : cell.text.endsWith(sign);

  return report.marks
    .filter((mark) => rows.some((row) => row.cells.some((cell) => isMarked(cell, mark[0]))))
    .map(note);
}

/**
 * @param {Report} report
 * @param {Table} table
 */
export function tablePage(report, table) {
  const view = new TableView(table, table.rows);
  const count = table.rows.length < table.matched
    ? `the top ${grouped(table.rows.length)} of ${grouped(table.matched)}`
    : grouped(table.matched);
  const controls = [
    html("span", { class: "note" }, count),
    searchBox("Filter rows", (text) => view.filter(text)),
  ];
  const meanings = table.columns
    .filter((column, index) => column.meaning && view.shown.includes(index))
    .map((column) => `${column.title}: ${column.meaning}.`);

  view.element.classList.add("tall");
  return panel(table.title, controls, view.element, note(meanings.join(" ")),
    ...markNotes(report, table.rows));
}
