// Samples and spans over time.
import type { Range } from "../data/header";
import { type Profile, SpanKind, type Table } from "../data/profile";
import { isChosenSpan, type Selection } from "./select";

/** Equal slices of time from `from` on. They fill columns of `rows` cells: one for bars, many for a heat map. */
export interface Cells {
  from: number;
  step: number;
  columns: number;
  rows: number;
}

const HEAT_ROWS = [50, 25, 20, 10, 5];
const LONG_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400];

/** The shortest round time that is at least `seconds`. */
export function roundUp(seconds: number): number {
  if (seconds > 10) return LONG_STEPS.find((step) => step >= seconds) ?? Math.ceil(seconds / 86400) * 86400;
  const power = 10 ** Math.floor(Math.log10(seconds));
  return ([1, 2, 5].find((factor) => factor * power >= seconds) ?? 10) * power;
}

/** Cells are no shorter than two periods of the sampler, whose beat would otherwise show as stripes. */
export function cellsFor(extent: Range, width: number, period: number | null, heat: boolean): Cells {
  const length = extent.to - extent.from;
  const finest = Math.max(0.001, (period ?? 0) * 1.9);
  if (!heat) {
    const columns = Math.max(1, Math.floor(Math.min(width / 3, Math.max(length / finest / 2, 20))));
    return { from: extent.from, step: length / columns, columns, rows: 1 };
  }
  const column = roundUp(Math.max(1, length / (width / 3)));
  const rows = HEAT_ROWS.find((count) => column / count >= finest) ?? 5;
  const from = Math.floor(extent.from / column) * column;
  return { from, step: column / rows, columns: Math.ceil((extent.to - from) / column), rows };
}

/** The weight in each cell. A wait is spread over the time that it took. */
export function bin({ time, length }: Table, weights: Float64Array, cells: Cells): Float64Array {
  const count = cells.columns * cells.rows;
  const sums = new Float64Array(count);
  // Waits add their level where they begin to fill cells and take it away where they stop.
  const levelSteps = new Float64Array(count + 1);
  const perSecond = 1 / cells.step;
  for (let row = 0; row < weights.length; row++) {
    const start = (time[row] - cells.from) * perSecond;
    const cellsLong = length ? length[row] * perSecond : 0;
    if (cellsLong === 0) {
      if (start >= 0 && start < count) sums[start | 0] += weights[row];
    } else if (start < count && start + cellsLong > 0) {
      const level = weights[row] / cellsLong;
      const [from, to] = [Math.max(start, 0), Math.min(start + cellsLong, count)];
      sums[from | 0] -= level * (from % 1);
      levelSteps[from | 0] += level;
      levelSteps[to | 0] -= level;
      if (to < count) sums[to | 0] += level * (to % 1);
    }
  }
  for (let cell = 0, level = 0; length && cell < count; cell++) {
    level += levelSteps[cell];
    // Rounding leaves a trace of a level that has ended.
    sums[cell] = sums[cell] + level > 0.001 ? sums[cell] + level : 0;
  }
  return sums;
}

export interface Mark extends Range {
  name: string;
  description: string;
}

export interface Lane {
  title: string;
  kind: number;
  marks: Mark[];
}

/** The kind of the lane of stalls, after the kinds of spans. */
export const STALLS = 4;
const TITLES = ["GC", "safepoints", "throttled", "events", "stalls"];

/** One lane for each kind of span that occurs, and one for the stalls among the findings. */
export function lanesOf(profile: Profile, selection: Selection): Lane[] {
  const { spans, texts, zero } = profile;
  const lanes = TITLES.map((title, kind): Lane => ({ title, kind, marks: [] }));
  spans.kind.forEach((kind, span) => {
    if (kind === SpanKind.Custom && selection.inside && !isChosenSpan(profile, span, selection)) return;
    const description = spans.description[span] ? texts[spans.description[span]] : "";
    lanes[kind].marks.push({
      from: spans.start[span],
      to: spans.end[span],
      name: texts[spans.name[span]],
      description,
    });
  });
  for (const { kind, summary, evidence } of profile.header.conclusions.findings ?? []) {
    for (const { from, to } of kind === "stall" ? evidence.ranges : []) {
      lanes[STALLS].marks.push({ from: from - zero, to: to - zero, name: "Stall", description: summary });
    }
  }
  return lanes.filter((lane) => lane.marks.length > 0);
}
