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

function covers(list: Range[] | undefined, time: number): boolean {
  if (!list) return false;
  let low = 0;
  let high = list.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (list[middle].from <= time) low = middle;
    else high = middle - 1;
  }
  return list[low].from <= time && time <= list[low].to;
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
    // A sample of a waiting thread stands for the period around it.
    const margin = waits.length ? 0 : (waits.event.period ?? 0) / 2;
    const length = waits.length ? waits.length[row] : waits.weight[row] * margin * 2;
    addWindow(windows, threads.identity[details.holder[detail]], time - margin, time - margin + length);
  });
  return merged(windows);
}

function keepInside(weights: Float64Array, { threads }: Profile, table: Table, windows: Windows) {
  const everyThread = windows.get(0);
  for (let row = 0; row < weights.length; row++) {
    // The middle of a wait, since its ends may be a rounding error outside the event that it filled.
    const time = table.time[row] + (table.length ? table.length[row] / 2 : 0);
    if (!covers(windows.get(threads.identity[table.thread[row]]), time) && !covers(everyThread, time)) weights[row] = 0;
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

/** `weights` inside a range. A wait counts with the part that is inside; a row without a time is inside every range. */
export function within({ time, length }: Table, weights: Float64Array, range: Range | null): Float64Array {
  if (!range) return weights;
  const { from, to } = range;
  const kept = weights.slice();
  for (let row = 0; row < kept.length; row++) {
    const start = time[row];
    if (length && length[row] > 0 && (start < from || start + length[row] > to)) {
      kept[row] *= Math.max(0, Math.min(to, start + length[row]) - Math.max(from, start)) / length[row];
    } else if (start < from || start >= to) {
      kept[row] = 0;
    }
  }
  return kept;
}

/** The sums of `weights` by key, for keys below `limit`. */
export function sumBy(keys: Int32Array, weights: Float64Array, limit: number): Float64Array {
  const sums = new Float64Array(limit);
  for (let i = 0; i < keys.length; i++) sums[keys[i]] += weights[i];
  return sums;
}
