// Paints the timeline: bars or a heat map, lanes of spans below it, and the axis.
import type { Event, Range } from "../data/header";
import { duration, level, moment } from "../format";
import { type Cells, type Lane, roundUp } from "../model/timeline";
import { blank, FONT } from "./canvas";
import { MATCH, mix, SWATCHES, type Theme } from "./palette";

export const GUTTER = 62;
const LANE = 11;
const AXIS = 15;
/** By the kind of a lane. */
const LANE_COLOURS = [SWATCHES.native, SWATCHES.interpreted, SWATCHES.c1, SWATCHES.inlined, SWATCHES.kernel];

/** Where things are on the timeline. */
export class Chart {
  /** The left edge of the plot. Its scale and the titles of the lanes are before it. */
  readonly left = GUTTER;
  readonly plotHeight: number;
  readonly height: number;
  readonly seconds: number;

  constructor(
    readonly width: number,
    readonly cells: Cells,
    readonly lanes: Lane[],
  ) {
    this.plotHeight = cells.rows > 1 ? 100 : 38;
    this.height = this.plotHeight + 2 + lanes.length * LANE + AXIS;
    this.seconds = cells.step * cells.rows * cells.columns;
  }

  xOf(time: number): number {
    return this.left + ((time - this.cells.from) / this.seconds) * (this.width - this.left);
  }

  /** The time along the axis, kept inside the chart. */
  timeOf(x: number): number {
    return this.cells.from + Math.max(0, Math.min(1, (x - this.left) / (this.width - this.left))) * this.seconds;
  }

  /** The cell nearest to a point. In a column, time runs downwards. */
  cellAt(x: number, y: number): number {
    const { from, columns, rows } = this.cells;
    const index = (share: number, count: number) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    return index((this.timeOf(x) - from) / this.seconds, columns) * rows + index(y / this.plotHeight, rows);
  }

  /** The time from one cell to another, both included. */
  rangeOf(one: number, other: number): Range {
    const { from, step } = this.cells;
    return { from: from + Math.min(one, other) * step, to: from + (Math.max(one, other) + 1) * step };
  }

  laneAt(y: number): Lane | undefined {
    return this.lanes[Math.floor((y - this.plotHeight - 2) / LANE)];
  }

  laneTop(index: number): number {
    return this.plotHeight + 2 + index * LANE;
  }

  /** The left edge and width of a column, in whole pixels. */
  column(index: number): [number, number] {
    const edge = (at: number) => Math.round(this.left + (at / this.cells.columns) * (this.width - this.left));
    return [edge(index), edge(index + 1) - edge(index)];
  }
}

export interface Series {
  sums: Float64Array;
  /** The part of each sum that the search matches. */
  matched: Float64Array | null;
  range: Range | null;
  event: Event;
}

type Context = CanvasRenderingContext2D;

function drawBars(context: Context, chart: Chart, { sums, matched, event }: Series, theme: Theme) {
  const peak = sums.reduce((a, b) => Math.max(a, b), 0);
  context.fillStyle = theme.faint;
  context.fillText(level(peak, chart.cells.step, event), 0, 7, GUTTER - 4);
  const bars = (values: Float64Array, colour: string) => {
    context.fillStyle = colour;
    values.forEach((value, index) => {
      const [x, width] = chart.column(index);
      const height = value > 0 ? Math.max(1, Math.round((value / peak) * (chart.plotHeight - 2))) : 0;
      context.fillRect(x, chart.plotHeight - height, width > 5 ? width - 1 : width, height);
    });
  };
  bars(sums, mix(theme.accent, theme.background, matched ? 0.3 : 0.6));
  if (matched) bars(matched, MATCH);
}

function drawHeat(context: Context, chart: Chart, { sums, matched }: Series, theme: Theme) {
  const values = matched ?? sums;
  // One outlier would wash out the rest, so the scale ends at the 99th percentile.
  const sorted = values.filter((value) => value > 0).sort();
  const top = sorted[Math.floor(sorted.length * 0.99)];
  const shades = Array.from({ length: 17 }, (_, i) =>
    mix(matched ? MATCH : theme.accent, theme.background, 0.1 + i * 0.056),
  );
  const { rows } = chart.cells;
  const height = chart.plotHeight / rows;
  context.fillStyle = theme.faint;
  context.fillText("+0 s", 0, 7);
  context.fillText(`+${duration(chart.cells.step * rows)}`, 0, chart.plotHeight - 7);
  values.forEach((value, cell) => {
    if (value === 0) return;
    const [x, width] = chart.column(Math.floor(cell / rows));
    context.fillStyle = shades[Math.round(Math.min(1, value / top) * 16)];
    context.fillRect(x, (cell % rows) * height, width > 5 ? width - 1 : width, height);
  });
}

function drawLanes(context: Context, chart: Chart, theme: Theme) {
  chart.lanes.forEach((lane, index) => {
    const top = chart.laneTop(index);
    context.fillStyle = theme.faint;
    context.fillText(lane.title, 0, top + LANE / 2);
    // The share of each pixel that is covered sets its strength, so that many short pauses do not look like a long one.
    const covered = new Float64Array(Math.ceil(chart.width));
    const isMarked = new Uint8Array(covered.length);
    for (const mark of lane.marks) {
      const [from, to] = [Math.max(chart.left, chart.xOf(mark.from)), Math.min(chart.width, chart.xOf(mark.to))];
      for (let x = Math.floor(from); x <= to && from <= to; x++) {
        isMarked[x] = 1;
        covered[x] += Math.min(to, x + 1) - Math.max(from, x);
      }
    }
    context.fillStyle = LANE_COLOURS[lane.kind].colour;
    isMarked.forEach((marked, x) => {
      context.globalAlpha = 0.4 + 0.6 * Math.min(1, covered[x]);
      if (marked) context.fillRect(x, top + 1, 1, LANE - 2);
    });
    context.globalAlpha = 1;
  });
}

function drawAxis(context: Context, chart: Chart, theme: Theme) {
  const step = roundUp(chart.seconds / Math.max(2, (chart.width - chart.left) / 70));
  const top = chart.height - AXIS;
  context.fillStyle = theme.line;
  context.fillRect(chart.left, chart.plotHeight, chart.width, 1);
  context.fillStyle = theme.faint;
  for (let tick = Math.ceil(chart.cells.from / step); chart.xOf(tick * step) < chart.width - 36; tick++) {
    const x = Math.round(chart.xOf(tick * step));
    context.fillRect(x, top + 1, 1, 5);
    context.fillText(moment(tick * step || 0, step), x + 3, top + 8);
  }
}

/** Veils what is outside the range. In a heat map, that is the start of one column and the end of another. */
function drawRange(context: Context, chart: Chart, { from, to }: Range, theme: Theme) {
  const { rows, step } = chart.cells;
  const corner = (time: number): [number, number, number] => {
    if (rows === 1) return [Math.max(chart.left, chart.xOf(time)), 0, 0];
    const cell = Math.max(0, (time - chart.cells.from) / step + 1e-6);
    return [...chart.column(Math.floor(cell / rows)), ((cell % rows) / rows) * chart.plotHeight];
  };
  const [[left, leftWidth, leftY], [right, rightWidth, rightY]] = [corner(from), corner(to)];
  const bottom = chart.plotHeight;
  context.fillStyle = theme.background;
  context.globalAlpha = 0.7;
  context.fillRect(chart.left, 0, left - chart.left, bottom);
  context.fillRect(left, 0, leftWidth, leftY);
  context.fillRect(right, rightY, rightWidth, bottom - rightY);
  context.fillRect(right + rightWidth, 0, chart.width, bottom);
  context.globalAlpha = 1;
  context.fillStyle = theme.text;
  context.fillRect(Math.round(left), leftY, 1, bottom - leftY);
  context.fillRect(left, leftY, leftWidth, 1);
  context.fillRect(right, rightY, rightWidth, 1);
  context.fillRect(Math.round(right + rightWidth) - 1, 0, 1, rows === 1 ? bottom : rightY);
}

export function drawTimeline(canvas: HTMLCanvasElement, chart: Chart, series: Series, theme: Theme) {
  const context = blank(canvas, chart.width, chart.height);
  context.font = FONT.replace("12px", "10px");
  (chart.cells.rows > 1 ? drawHeat : drawBars)(context, chart, series, theme);
  drawLanes(context, chart, theme);
  drawAxis(context, chart, theme);
  if (series.range) drawRange(context, chart, series.range, theme);
}
