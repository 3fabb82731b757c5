// SPDX-License-Identifier: BSD-2-Clause
// The theme follows the system's preference for light or dark, until the reader picks one.

import { button } from "./dom.js";

export function themeButton() {
  const prefersDark = window.matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const apply = (/** @type {boolean} */ dark) => {
    root.classList.toggle("dark", dark);
    element.textContent = dark ? "Light" : "Dark";
  };
  const element = button("", () => apply(!root.classList.contains("dark")), { id: "theme" });

  prefersDark.addEventListener("change", () => apply(prefersDark.matches));
  apply(prefersDark.matches);
  return element;
}
