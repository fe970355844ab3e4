// The decoded profile: columns, in which index 0 stands for "none". Times are seconds since the recording began.
import type { Event, Header, Range } from "./header";

export const Kind = {
  Interpreted: 0,
  C1: 1,
  Compiled: 2,
  Inlined: 3,
  NativeMethod: 4,
  Stub: 5,
  Vm: 6,
  Native: 7,
  Kernel: 8,
  Marker: 9,
  Unknown: 10,
  /** Not a frame of the stack but a thread, state or class. */
  Label: 11,
} as const;

export const Owner = { Application: 0, Framework: 1, Jdk: 2, System: 3 } as const;

export const SpanKind = { GcPause: 0, Safepoint: 1, Throttling: 2, Custom: 3 } as const;

/** By state code. */
export const STATES = ["unknown", "running", "runnable", "monitor", "waiting", "parked", "sleeping", "io", "idle"];

/** Stacks below a root at index 0. Parents precede children. */
export interface Stacks {
  parent: Int32Array;
  frame: Int32Array;
}

/** The rows' stacks. Far fewer are sampled than exist as callers, and sums over these few stay in the CPU's cache. */
export interface Leaves {
  /** By row. */
  leaf: Int32Array;
  /** By leaf. */
  stack: Int32Array;
}

/** The samples of one event, in the order of thread and time. */
export interface Table {
  event: Event;
  leaves: Leaves;
  thread: Int32Array;
  detail: Int32Array;
  weight: Float64Array;
  /** NaN where it is unknown. */
  time: Float64Array;
  /** The seconds from its time on that each row stands for, where some rows are no mere moments. */
  length: Float64Array | null;
  total: number;
  samples: number;
  /** The samples whose stack did not reach its root. */
  incomplete: number;
  /** The time that the timeline shows; null if no row has a time. */
  extent: Range | null;
  /** Which details the rows use. */
  states: number[];
  hasSubjects: boolean;
  hasHolders: boolean;
}

export interface Profile {
  header: Header;
  /** The Unix time of second 0. */
  zero: number;
  /** The root, the functions in alphabetical order, and from `firstLabel` on the texts. */
  names: string[];
  owner: Uint8Array;
  firstLabel: number;
  texts: string[];
  /** The text of state 0, which the others follow. */
  firstStateText: number;
  /** From `firstLabelFrame` on there is one frame for each text. */
  frames: { name: Int32Array; line: Int32Array; kind: Uint8Array };
  firstLabelFrame: number;
  stacks: Stacks;
  /** `identity` is the same for all entries of one thread. The others are texts. */
  threads: { name: Int32Array; pool: Int32Array; process: Int32Array; identity: Int32Array };
  details: { subject: Int32Array; state: Int32Array; holder: Int32Array };
  tables: Table[];
  /** In the order of their starts. */
  spans: {
    kind: Int32Array;
    name: Int32Array;
    description: Int32Array;
    thread: Int32Array;
    start: Float64Array;
    end: Float64Array;
  };
}
