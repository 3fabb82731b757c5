// SPDX-License-Identifier: BSD-2-Clause
// The data that lib/export/html*.c writes into the page, and the part of dagre that is used.

interface Report {
  advice: Advice;
  title?: string;
  source?: string;
  predicted?: boolean;
  weighted?: boolean;
  process_count: number;
  /** In a fleet's report, each process stands for a program on all machines. */
  of_fleet?: boolean;
  totals: { samples: number; branches: number; mispredicted?: number; predicted?: number };
  /** Present where mispredictions are estimated, or would be with more traces. */
  estimates?: { traces: number; misprediction_rate?: number; undecided?: number; warning?: string };
  summary: string;
  left_out: string[];
  thin_below: number;
  /** The notes on marks. Each begins with the sign that it explains. */
  marks: string[];
  functions: Annotation[];
  tables: Table[];
  flame: FlameData;
}

interface Table {
  name: string;
  title: string;
  matched: number;
  columns: Column[];
  rows: Row[];
}

interface Column {
  title: string;
  meaning?: string;
  figure?: boolean;
  bar?: boolean;
}

interface Row {
  cells: Cell[];
  details?: Cell[][];
  more?: number;
}

interface Cell {
  text: string;
  value?: number;
  thin?: boolean;
  /** An index into the report's functions. */
  function?: number;
  offset?: string;
}

/** Nodes are indices into the lists. The root is 0, and a parent comes before its children. */
interface FlameData {
  frames: Frame[];
  parents: number[];
  node_frames: number[];
  /** The weights by their name. A node's weight includes its children's. */
  weights: Record<string, number[]>;
  left_out?: number;
}

interface Frame {
  name: string;
  kind: "label" | "user" | "kernel" | "inlined";
  binary?: string;
  function?: number;
}

/** An object with figures lists the keys of those that are thin, estimated or inferred. */
interface Marked {
  thin?: string[];
  estimated?: string[];
  inferred?: string[];
}

/** A function as `brprof annotate --json` writes it, with printable names added. */
interface Annotation extends Marked {
  function: string;
  name: string;
  binary: string;
  offset: string;
  share?: number;
  samples: number;
  measure: string;
  left_out: string[];
  blocks: Block[];
  loops: Loop[];
  sources: SourceFile[];
}

/** A folded block has only the number of its instructions. */
interface Block extends Marked {
  folded?: number;
  share?: number;
  count?: number;
  weighted_count?: number;
  mean_cycles?: number;
  instructions?: Instruction[];
  successors?: Successor[];
}

interface Successor extends Marked {
  block?: number;
  taken?: boolean;
  count?: number;
  weighted_count?: number;
}

interface Branch extends Marked {
  offset: string;
  taken_rate?: number;
  misprediction_rate?: number;
}

interface Instruction extends Branch {
  text?: string;
  samples?: number;
  source?: number;
  line?: number;
  targets?: Target[];
  trace_ends?: Record<string, number>;
}

interface Target extends Marked {
  target_share: number;
  to: { address?: string; symbol?: string; offset?: string };
}

interface Loop extends Marked {
  header: number;
  trips?: number;
  trip_counts_text?: string;
}

interface SourceFile {
  file: string;
  has_text?: boolean;
  newer?: boolean;
  lines: SourceLine[];
}

interface SourceLine extends Marked {
  line: number;
  text?: string;
  samples?: number;
  runs?: number;
  weighted_runs?: number;
  trace_ends?: Record<string, number>;
  branches?: Branch[];
}

interface Advice {
  verdict: string;
  findings: Finding[];
  remainder?: string;
  notes: string[];
}

interface Finding {
  heading: Cell;
  cost: number;
  source_line?: string;
  evidence: string;
  advice: string;
}

interface Point {
  x: number;
  y: number;
}

interface Size {
  width: number;
  height: number;
}

interface DagreGraph {
  setGraph(settings: object): void;
  setNode(name: string, size: Size): void;
  setEdge(from: string, to: string, settings: object, name: string): void;
  graph(): Size;
  node(name: string): Point & Size;
  edge(from: string, to: string, name: string): Point & { points: Point[] };
}

declare const dagre: {
  graphlib: { Graph: new (settings: { multigraph: boolean }) => DagreGraph };
  layout(graph: DagreGraph): void;
};
