// SPDX-License-Identifier: BSD-2-Clause
// Sorts, in code that V8 compiles as it goes.
"use strict";

function byText(a, b) {
  return a < b ? -1 : Number(a > b);
}

function round(seed) {
  const words = [];
  for (let i = 0; i < 20000; i++) {
    words.push((seed * i * 2654435761 % 4294967291).toString(36));
  }
  return JSON.stringify(words.sort(byText)).replace(/[a-f]+/g, "x").length;
}

for (let seed = 1; seed < 15; seed++) {
  round(seed);
}
