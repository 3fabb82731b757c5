// SPDX-License-Identifier: BSD-2-Clause
// Makes elements. Strings only ever become text nodes and attribute values, never markup.

/** @typedef {Record<string, string | number | undefined>} Attributes */
/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) {
      element.setAttribute(name, String(value));
    }
  }
  for (const child of children) {
    if (child) {
      element.append(child);
    }
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} label
 * @param {(text: string) => void} search is called with the typed text, in lower case
 */
export function searchBox(label, search) {
  const input = html("input", { type: "search", placeholder: `${label}  /`, "aria-label": label });
  input.addEventListener("input", () => search(input.value.toLowerCase()));
  return input;
}

/**
 * Makes a titled box, with controls beside its title.
 * @param {string} title
 * @param {Child[]} controls
 * @param {Child[]} content
 */
export function panel(title, controls, ...content) {
  const heading = html("div", { class: "heading" }, html("h2", {}, title), ...controls);
  return html("section", { class: "panel", "aria-label": title }, heading, ...content);
}

/** @param {string} text */
export function note(text) {
  return html("p", { class: "note" }, text);
}

/**
 * Sets the CSS variable --share, from which the style sheet draws a bar or a tint.
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {number} share
 */
export function withShare(element, share) {
  element.style.setProperty("--share", String(share));
  return element;
}

/**
 * Scrolls a pane to center the element. scrollIntoView would scroll the whole page too.
 * @param {Element} pane
 * @param {Element} element
 */
export function centerIn(pane, element) {
  const outer = pane.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  pane.scrollTop += inner.top - outer.top - (pane.clientHeight - inner.height) / 2;
  if (element instanceof SVGElement) {
    pane.scrollLeft += inner.left - outer.left - (pane.clientWidth - inner.width) / 2;
  }
}
