// The samples over time. Dragging selects the range that every view shows.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Range } from "../data/header";
import type { Leaves, Table } from "../data/profile";
import { Chart, drawTimeline, GUTTER } from "../draw/timeline";
import { amount, duration, level, moment } from "../format";
import type { Selection } from "../model/select";
import { bin, cellsFor, lanesOf, type Mark } from "../model/timeline";
import { fromRange, toRange } from "../state";
import { handleKey, useSize } from "./hooks";
import { Tooltip } from "./parts";
import type { Scene } from "./scene";

interface Props {
  scene: Scene;
  table: Table;
  extent: Range;
  selection: Selection;
  /** By row: the weight under every filter but the range, and the stack that the search was tried on. */
  weights: Float64Array;
  leaves: Leaves;
}

interface Point {
  x: number;
  y: number;
  clientX: number;
  clientY: number;
}

export function rangeText({ from, to }: Range): string {
  const step = Math.min(1, (to - from) / 100);
  return `${moment(from, step).slice(0, -2)} – ${moment(to, step)}`;
}

/** The longest mark within two pixels of a point. */
function markAt(chart: Chart, { x, y }: Point): Mark | undefined {
  const [from, to] = [chart.timeOf(x - 2), chart.timeOf(x + 2)];
  const near = chart.laneAt(y)?.marks.filter((mark) => mark.to >= from && mark.from <= to);
  return near?.sort((a, b) => b.to - b.from - (a.to - a.from))[0];
}

function TimeTip({ chart, sums, point, table }: { chart: Chart; sums: Float64Array; point: Point; table: Table }) {
  const place = { x: point.clientX, y: point.clientY };
  const mark = markAt(chart, point);
  if (mark) {
    const lines = [`${duration(mark.to - mark.from)} at ${moment(mark.from, 0.001)}`, mark.description];
    return <Tooltip {...place} title={mark.name} lines={lines} />;
  }
  if (point.y > chart.plotHeight) return null;
  const cell = chart.cellAt(point.x, point.y);
  const title = rangeText(chart.rangeOf(cell, cell));
  const lines = [amount(sums[cell], table.event.unit), level(sums[cell], chart.cells.step, table.event)];
  return <Tooltip {...place} title={title} lines={lines} />;
}

/** The range moved by a twentieth of the chart, or with only its end moved. */
function nudged(range: Range | null, extent: Range, direction: number, endOnly: boolean): Range {
  const step = (extent.to - extent.from) / 20;
  if (!range) return { from: extent.from, to: extent.from + step };
  const shift = Math.max(extent.from - range.from, Math.min(extent.to - range.to, step * direction));
  if (!endOnly) return { from: range.from + shift, to: range.to + shift };
  const to = Math.min(extent.to, range.to + step * direction);
  return to > range.from + step / 2 ? { from: range.from, to } : range;
}

export function Timeline({ scene, table, extent, selection, weights, leaves }: Props) {
  const { profile, state, update, matches, look } = scene;
  const box = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width } = useSize(box);
  const [hover, setHover] = useState<Point | null>(null);
  const drag = useRef<{ start: Point; hasMoved: boolean } | null>(null);
  const { from, to } = toRange(state.window) ?? extent;
  const lanes = useMemo(() => lanesOf(profile, selection), [profile, selection]);
  const chart = useMemo(
    () => new Chart(width, cellsFor({ from, to }, Math.max(width - GUTTER, 60), table.event.period, state.heat), lanes),
    [width, from, to, table, state.heat, lanes],
  );
  const sums = useMemo(() => bin(table, weights, chart.cells), [table, weights, chart]);
  const matched = useMemo(() => {
    if (!matches) return null;
    const kept = weights.slice();
    for (let row = 0; row < kept.length; row++) kept[row] *= matches.stacks[leaves.stack[leaves.leaf[row]]];
    return bin(table, kept, chart.cells);
  }, [table, weights, chart, matches, leaves]);
  const range = useMemo(() => toRange(state.range), [state.range]);
  useLayoutEffect(
    () =>
      drawTimeline(
        canvas.current as HTMLCanvasElement,
        chart,
        { sums, matched, range, event: table.event },
        look.theme,
      ),
    [chart, table, sums, matched, range, look.theme],
  );

  const pointOf = ({ clientX, clientY }: PointerEvent): Point => {
    const { left, top } = (canvas.current as HTMLElement).getBoundingClientRect();
    return { x: clientX - left, y: clientY - top, clientX, clientY };
  };
  const onPointerDown = (event: PointerEvent) => {
    if (event.button !== 0) return;
    canvas.current?.setPointerCapture(event.pointerId);
    drag.current = { start: pointOf(event), hasMoved: false };
  };
  const onPointerMove = (event: PointerEvent) => {
    const point = pointOf(event);
    setHover(drag.current ? null : point);
    if (!drag.current) return;
    const { start, hasMoved } = drag.current;
    if (!hasMoved && Math.hypot(point.x - start.x, point.y - start.y) < 4) return;
    drag.current.hasMoved = true;
    const dragged = chart.rangeOf(chart.cellAt(start.x, start.y), chart.cellAt(point.x, point.y));
    update({ range: fromRange(dragged) }, hasMoved ? "replace" : undefined);
  };
  const onPointerUp = () => {
    const mark = drag.current && markAt(chart, drag.current.start);
    if (drag.current?.hasMoved === false) update({ range: mark ? fromRange(mark) : [] });
    drag.current = null;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const nudge = (direction: number) => () =>
      update({ range: fromRange(nudged(range, { from, to }, direction, event.shiftKey)) }, "replace");
    handleKey(event, { ArrowLeft: nudge(-1), ArrowRight: nudge(1) });
  };
  return (
    <div class="timeline" ref={box}>
      <canvas
        ref={canvas}
        aria-label={state.heat ? "Heat map" : "Timeline"}
        tabIndex={0}
        style={{ height: `${chart.height}px` }}
        onPointerLeave={() => setHover(null)}
        {...{ onPointerDown, onPointerMove, onPointerUp, onKeyDown }}
      />
      {hover && <TimeTip chart={chart} sums={sums} point={hover} table={table} />}
    </div>
  );
}
