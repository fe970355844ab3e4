// The JSON that Rust writes ahead of the columns. Times are seconds since the Unix epoch.

export type Unit = "samples" | "count" | "bytes" | "nanoseconds" | "ratio" | "billionths";

export interface Event {
  name: string;
  unit: Unit;
  /** The seconds that one sample stands for. */
  period: number | null;
}

export interface About {
  target: string | null;
  pid: number | null;
  host: string | null;
  runtime: string | null;
  sampler: string | null;
  start: number | null;
  end: number | null;
  losses: { reason: string; samples: number }[];
  notes: string[];
  packages: string[];
}

export interface Range {
  from: number;
  to: number;
}

export interface Finding {
  kind: string;
  summary: string;
  culprit: string | null;
  cost: { share: number; text: string };
  alarm: boolean;
  evidence: {
    event: string | null;
    frame: string | null;
    subject: string | null;
    threads: string[];
    state: string | null;
    ranges: Range[];
  };
}

/** A method's weight in both runs, in percent of the first run's total. */
export interface Change {
  before: number;
  after: number;
  change: number;
  noise: number;
  significant: boolean;
  method: string;
  measure: "self" | "total";
  caller: string | null;
}

export interface Diff {
  title: string;
  /** What the first run's weights are multiplied by. */
  scale: number;
  summary: string[];
  changes: Change[];
  /** Every method whose self or total weight changed beyond noise. */
  changed: string[];
}

export interface Header {
  about: About;
  origin: number;
  /** The seconds in one unit of a sample's time. */
  tick: number;
  events: Event[];
  names: string[];
  texts: string[];
  conclusions: { findings?: Finding[]; event?: string | null; group?: string | null; diff?: Diff };
  /** Each column's name, number of tokens and number of raw bytes. */
  columns: [string, number, number][];
}
