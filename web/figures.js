// SPDX-License-Identifier: BSD-2-Clause
// Formats numbers as the terminal report does. An unknown value becomes an empty string.

const GROUPING = new Intl.NumberFormat("en-US");

/** @param {number | undefined} count */
export function grouped(count) {
  return count === undefined ? "" : GROUPING.format(count);
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(1)}%`;
}

/**
 * Gives the mark of a figure that is inferred.
 * @param {Marked} item
 * @param {string} key
 */
export function doubt(item, key) {
  return item.inferred && item.inferred.includes(key) ? "?" : "";
}

/**
 * Gives how often a block or an edge ran, which is weighted if the profile has weights.
 * @param {{ count?: number, weighted_count?: number }} item
 */
export function runsOf(item) {
  return item.weighted_count ?? item.count;
}

/** @param {Marked & { count?: number, weighted_count?: number }} item */
export function runsText(item) {
  return grouped(runsOf(item)) + doubt(item, "count");
}

/**
 * Makes a function that formats one of an item's figures, with "~" if it is thinly sampled,
 * and "?" if it is inferred.
 * @param {(value: number) => string} format
 * @returns {<K extends string>(item: Marked & Partial<Record<K, number>>, key: K) => string}
 */
function figureFormat(format) {
  return (item, key) => {
    const value = item[key];
    const sign = item.thin && item.thin.includes(key) ? "~" : "";
    return typeof value === "number" ? sign + format(value) + doubt(item, key) : "";
  };
}

export const rateOf = figureFormat(percent);
export const meanOf = figureFormat((value) => value.toFixed(1));

/**
 * Formats a file offset relative to the function's start. It may need more than a double's 53 bits.
 * @param {Annotation} annotation
 * @param {string} offset
 */
export function offsetIn(annotation, offset) {
  return `+0x${(BigInt(offset) - BigInt(annotation.offset)).toString(16)}`;
}

/**
 * @param {Annotation} annotation
 * @param {Instruction} instruction
 */
export function lineOf(annotation, instruction) {
  if (instruction.source === undefined) {
    return "";
  }
  return `${annotation.sources[instruction.source].file.split("/").pop()}:${instruction.line}`;
}
