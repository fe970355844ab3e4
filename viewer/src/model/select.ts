// Which samples count.
import type { Range } from "../data/header";
import { type Profile, SpanKind, STATES, type Table } from "../data/profile";

export interface Selection {
  /** Names of threads or pools; all if there are none. */
  threads: readonly string[];
  /** All but idle if there are none. */
  states: readonly string[];
  subject: string;
  /** The custom event that a sample must lie in, and the milliseconds that it must have taken. */
  inside: string;
  slower: number;
  /** The event of waits whose holders a sample must be of, at the time of the wait, and the lock if it is just one. */
  holders: string;
  lock: string;
}

/** By thread identity, with 0 for every thread: when its samples count, in order and without overlap. */
type Windows = Map<number, Range[]>;

function addWindow(windows: Windows, identity: number, from: number, to: number) {
  const list = windows.get(identity);
  if (list) list.push({ from, to });
  else windows.set(identity, [{ from, to }]);
}

function merged(windows: Windows): Windows {
  for (const [identity, list] of windows) {
    const apart: Range[] = [];
    for (const range of list.sort((a, b) => a.from - b.from)) {
      const last = apart.at(-1);
      if (last && range.from <= last.to) last.to = Math.max(last.to, range.to);
      else apart.push(range);
    }
    windows.set(identity, apart);
  }
  return windows;
}

/** The part of the time from `start` on that is between `from` and `to`. A moment is wholly inside or outside. */
function partInside(start: number, length: number, from: number, to: number): number {
  if (start >= from && start + length <= to) return 1;
  return length > 0 ? Math.max(0, Math.min(to, start + length) - Math.max(from, start)) / length : 0;
}

function partCovered(list: Range[], start: number, length: number): number {
  let first = 0;
  for (let end = list.length; first < end; ) {
    const middle = (first + end) >> 1;
    if (list[middle].to < start) first = middle + 1;
    else end = middle;
  }
  let part = 0;
  for (let at = first; at < list.length && list[at].from <= start + length; at++) {
    part += partInside(start, length, list[at].from, list[at].to);
  }
  return part;
}

/** Whether a span is a custom event that the selection asks for. */
export function isChosenSpan({ spans, texts }: Profile, span: number, { inside, slower }: Selection): boolean {
  const micros = Math.round((spans.end[span] - spans.start[span]) * 1e6);
  return spans.kind[span] === SpanKind.Custom && texts[spans.name[span]] === inside && micros >= slower * 1000;
}

function spanWindows(profile: Profile, selection: Selection): Windows {
  const { spans, threads } = profile;
  const windows: Windows = new Map();
  for (let span = 0; span < spans.kind.length; span++) {
    if (isChosenSpan(profile, span, selection)) {
      addWindow(windows, threads.identity[spans.thread[span]], spans.start[span], spans.end[span]);
    }
  }
  return merged(windows);
}

function holderWindows({ tables, details, threads, texts }: Profile, { holders, lock }: Selection): Windows {
  const windows: Windows = new Map();
  const waits = tables.find((table) => table.event.name === holders);
  waits?.detail.forEach((detail, row) => {
    const time = waits.time[row];
    if (!details.holder[detail] || Number.isNaN(time) || (lock && texts[details.subject[detail]] !== lock)) return;
    const length = waits.length?.[row] || (waits.event.period ?? 0);
    addWindow(windows, threads.identity[details.holder[detail]], time, time + length);
  });
  return merged(windows);
}

function keepInside(weights: Float64Array, { threads }: Profile, { time, length, thread }: Table, windows: Windows) {
  const everyThread = windows.get(0) ?? [];
  for (let row = 0; row < weights.length; row++) {
    const own = windows.get(threads.identity[thread[row]]) ?? everyThread;
    const seconds = length ? length[row] : 0;
    weights[row] *= Math.max(partCovered(own, time[row], seconds), partCovered(everyThread, time[row], seconds));
  }
}

export function showsState({ states }: Pick<Selection, "states">, state: string): boolean {
  return states.length > 0 ? states.includes(state) : state !== "idle";
}

/** By row, its weight, or 0 if it is not selected. */
export function select(profile: Profile, table: Table, selection: Selection): Float64Array {
  const { threads, details, texts } = profile;
  const wanted = new Set(selection.threads);
  const keepsThread = threads.name.map(
    (name, thread) => +(wanted.size === 0 || wanted.has(texts[name]) || wanted.has(texts[threads.pool[thread]])),
  );
  const keepsDetail = details.state.map((state, detail) => {
    const isSubject = !selection.subject || texts[details.subject[detail]] === selection.subject;
    return +(isSubject && showsState(selection, STATES[state]));
  });
  const { weight, thread, detail } = table;
  const weights = new Float64Array(weight.length);
  for (let row = 0; row < weights.length; row++) {
    weights[row] = weight[row] * (keepsThread[thread[row]] & keepsDetail[detail[row]]);
  }
  if (selection.inside) keepInside(weights, profile, table, spanWindows(profile, selection));
  if (selection.holders) keepInside(weights, profile, table, holderWindows(profile, selection));
  return weights;
}

/**
 * `weights` inside a range, written to `room` or else in place. A wait counts with the part that is inside; a row
 * without a time is inside every range.
 */
export function within(
  { time, length }: Table,
  weights: Float64Array,
  range: Range | null,
  room?: ArrayBuffer,
): Float64Array {
  if (!range) return weights;
  const { from, to } = range;
  const kept = room ? new Float64Array(room) : weights;
  kept.set(weights);
  for (let row = 0; row < kept.length; row++) {
    const start = time[row];
    if (length && length[row] > 0 && !Number.isNaN(start)) kept[row] *= partInside(start, length[row], from, to);
    else if (start < from || start >= to) kept[row] = 0;
  }
  return kept;
}

/** The sums of `weights` by key, for keys below `limit`. */
export function sumBy(keys: Int32Array, weights: Float64Array, limit: number): Float64Array {
  const sums = new Float64Array(limit);
  for (let i = 0; i < keys.length; i++) sums[keys[i]] += weights[i];
  return sums;
}
