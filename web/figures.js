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
 * Makes a function that formats one of an item's figures, with "~" if it is thinly sampled.
 * @param {(value: number) => string} format
 * @returns {<K extends string>(item: Marked & Partial<Record<K, number>>, key: K) => string}
 */
function figureFormat(format) {
  return (item, key) => {
    const value = item[key];
    const sign = item.thin && item.thin.includes(key) ? "~" : "";
    return typeof value === "number" ? sign + format(value) : "";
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
