// SPDX-License-Identifier: BSD-2-Clause
// The flame graph's tree: which boxes a zoom shows, and what a search finds. It draws nothing.

/** @typedef {{ node: number, depth: number, left: number, width: number }} Box */

export class FlameTree {
  /** @param {FlameData} data */
  constructor(data) {
    this.data = data;
    this.weights = data.weights.samples;
    /** @type {number[][]} */
    this.children = data.parents.map(() => []);
    data.parents.forEach((parent, node) => parent >= 0 && this.children[parent].push(node));
  }

  /** @param {number} node */
  frame(node) {
    return this.data.frames[this.data.node_frames[node]];
  }

  /**
   * Lists a node's ancestors, from the root down to its parent.
   * @param {number} node
   */
  ancestors(node) {
    const found = [];
    for (let next = this.data.parents[node]; next >= 0; next = this.data.parents[next]) {
      found.push(next);
    }
    return found.reverse();
  }

  /**
   * Lays out the boxes with node `top` at full width, row by row and the heaviest first. A node's
   * children that are too narrow to draw share one box in `rests`, which has that node's number.
   * @param {number} top
   * @param {number} narrowest the least width to draw, as a share of the full width
   */
  layOut(top, narrowest) {
    /** @type {Box[]} */
    const boxes = [...this.ancestors(top), top]
      .map((node, depth) => ({ node, depth, left: 0, width: 1 }));
    /** @type {Box[]} */
    const rests = [];

    for (let next = boxes.length - 1; next < boxes.length; next++) {
      const parent = boxes[next];
      const depth = parent.depth + 1;
      let left = parent.left;
      let rest = 0;

      this.children[parent.node].sort((a, b) => this.weights[b] - this.weights[a] || a - b);
      for (const node of this.children[parent.node]) {
        const width = this.weights[node] / this.weights[top];
        if (width < narrowest) {
          rest += width;
        } else {
          boxes.push({ node, depth, left, width });
          left += width;
        }
      }
      if (rest >= narrowest) {
        rests.push({ node: parent.node, depth, left, width: rest });
      }
    }
    return { boxes, rests };
  }

  /**
   * Finds the frames whose names hold the text, and the weight of the stacks that have one.
   * @param {string} text the text to find, in lower case
   */
  search(text) {
    const frames = this.data.frames.map((frame) => frame.name.toLowerCase().includes(text));
    const counted = new Uint8Array(this.data.parents.length);
    let weight = 0;

    this.data.parents.forEach((parent, node) => {
      const below = parent >= 0 && counted[parent] === 1;
      const matches = parent >= 0 && frames[this.data.node_frames[node]];

      counted[node] = Number(below || matches);
      weight += matches && !below ? this.weights[node] : 0;
    });
    return { frames, weight };
  }
}
