// Undoes the rest of crates/formats/src/html/.
import { type Columns, unpack } from "./columns";
import type { Event, Header, Range } from "./header";
import { Kind, Owner, type Profile, STATES, type Stacks, type Table } from "./profile";

const INCOMPLETE = "[incomplete: ";

/** A column that starts at index 1. */
function fromOne(column: Int32Array): Int32Array {
  const values = new Int32Array(column.length + 1);
  values.set(column, 1);
  return values;
}

function readFrames(columns: Columns, firstLabel: number, labels: number): Profile["frames"] {
  const nameStep = columns.ints("frames.nameStep");
  const lineStep = columns.ints("frames.lineStep");
  const count = 1 + nameStep.length + labels;
  const frames = { name: new Int32Array(count), line: new Int32Array(count), kind: new Uint8Array(count) };
  frames.kind.fill(Kind.Label).set(columns.ints("frames.kind"), 1);
  let name = 1;
  for (let i = 0; i < nameStep.length; i++) {
    name += nameStep[i];
    frames.name[i + 1] = name;
    frames.line[i + 1] = lineStep[i] + (nameStep[i] === 0 ? frames.line[i] : 0);
  }
  for (let text = 0; text < labels; text++) frames.name[count - labels + text] = firstLabel + text;
  // The last text is the marker of samples without a stack.
  frames.kind[count - 1] = Kind.Marker;
  return frames;
}

/** The last stack is added here, for the samples that have none. */
function readStacks(columns: Columns, frameCount: number): Stacks {
  const left = columns.ints("stacks.children");
  const callee = columns.ints("stacks.callee");
  const newCallee = columns.ints("stacks.newCallee");
  const parent = new Int32Array(left.length + 1);
  const frame = new Int32Array(left.length + 1);
  const callees = new Array<number[] | null>(frameCount).fill(null);
  let nextNew = 0;
  for (let stack = 1; stack < left.length; stack++) {
    let caller = stack - 1;
    while (left[caller] === 0) caller = parent[caller];
    left[caller]--;
    parent[stack] = caller;
    callees[frame[caller]] ??= [];
    const known = callees[frame[caller]] as number[];
    const rank = callee[stack - 1] || known.push(newCallee[nextNew++]);
    frame[stack] = known[rank - 1];
  }
  frame[left.length] = frameCount - 1;
  return { parent, frame };
}

function stacksByRank(steps: Int32Array, classes: Int32Array, noStack: number): Int32Array {
  const next = new Int32Array(33);
  for (let i = 0; i < classes.length; i++) next[32 - classes[i]]++;
  for (let i = 1; i < next.length; i++) next[i] += next[i - 1];
  const stacks = new Int32Array(steps.length);
  for (let i = 0, position = 0; i < steps.length; i++) {
    position += steps[i];
    stacks[next[31 - classes[i]]++] = position || noStack;
  }
  return stacks;
}

/** Turns `time` from steps into seconds, and returns each row's thread. */
function readThreadsAndTimes(threadRows: Int32Array, time: Float64Array, tick: number, origin: number): Int32Array {
  const threads = new Int32Array(time.length);
  for (let thread = 0, row = 0; thread < threadRows.length; thread++) {
    for (let end = row + threadRows[thread], ticks = 0; row < end; row++) {
      threads[row] = thread;
      if (time[row] === 0) {
        time[row] = Number.NaN;
      } else {
        ticks += time[row] - 1;
        time[row] = origin + ticks * tick;
      }
    }
  }
  return threads;
}

function extentOf(header: Header, time: Float64Array, length: Float64Array | null): Range | null {
  let from = Infinity;
  let to = -Infinity;
  for (let row = 0; row < time.length; row++) {
    const end = length ? time[row] + length[row] : time[row];
    if (end < from) from = end;
    if (end > to) to = end;
  }
  if (from > to) return null;
  const { start, end } = header.about;
  return { from: Math.min(from, 0), to: Math.max(to + 0.001, start !== null && end !== null ? end - start : 0) };
}

function lengthsOf({ name, unit, period }: Event, weight: Float64Array, count: Float64Array): Float64Array | null {
  if (unit === "nanoseconds") return weight.map((sum, row) => sum / (count[row] || 1) / 1e9);
  // A thread that stays where it is has one row for many ticks.
  return name === "wall" && period ? weight.map((ticks) => (ticks > 1 ? ticks * period : 0)) : null;
}

function readTable(columns: Columns, index: number, event: Event, profile: Profile, isIncomplete: Uint8Array): Table {
  const { header, details } = profile;
  const at = (name: string) => `table${index}.${name}`;
  const ranked = stacksByRank(
    columns.ints(at("stackStep")),
    columns.ints(at("stackClass")),
    profile.stacks.parent.length - 1,
  );
  const time = columns.floats(at("timeStep"));
  const thread = readThreadsAndTimes(columns.ints(at("threadRows")), time, header.tick, header.origin - profile.zero);
  const leaf = columns.ints(at("stackRank"));
  const isLeafIncomplete = ranked.map((stack) => isIncomplete[stack]);
  const detail = columns.ints(at("detail"));
  const count = columns.floats(at("count"));
  const weight = columns.floats(at("weight"));
  const isUsed = new Uint8Array(details.state.length);
  let total = 0;
  let samples = 0;
  let incomplete = 0;
  for (let row = 0, last = 1; row < leaf.length; row++) {
    if (weight[row] > 0) last = weight[row] - 1;
    weight[row] = last;
    total += last;
    samples += count[row];
    incomplete += isLeafIncomplete[leaf[row]] * count[row];
    isUsed[detail[row]] = 1;
  }
  const length = lengthsOf(event, weight, count);
  const used = (column: Int32Array) => column.filter((_, id) => isUsed[id]);
  return {
    leaves: { leaf, stack: ranked },
    ...{ event, thread, detail, weight, time, length, total, samples, incomplete },
    extent: extentOf(header, time, length),
    states: [...new Set(used(details.state))].sort(),
    hasSubjects: used(details.subject).some(Boolean),
    hasHolders: used(details.holder).some(Boolean),
  };
}

function readSpans(columns: Columns, origin: number): Profile["spans"] {
  const start = columns.floats("spans.startStep");
  const end = columns.floats("spans.duration");
  for (let span = 0, micros = 0; span < start.length; span++) {
    micros += start[span];
    // The same arithmetic as for samples, so that equal times compare as equal.
    start[span] = origin + micros * 1e-6;
    end[span] = origin + (micros + end[span]) * 1e-6;
  }
  const [kind, name, description, thread] = ["kind", "name", "description", "thread"].map((n) =>
    columns.ints(`spans.${n}`),
  );
  return { kind, name, description, thread, start, end };
}

function incompleteStacks({ stacks, frames, names }: Profile): Uint8Array {
  const isIncomplete = new Uint8Array(stacks.parent.length);
  for (let stack = 1; stack < isIncomplete.length; stack++) {
    const parent = stacks.parent[stack];
    isIncomplete[stack] = parent
      ? isIncomplete[parent]
      : +names[frames.name[stacks.frame[stack]]].startsWith(INCOMPLETE);
  }
  return isIncomplete;
}

export async function load(text: string): Promise<Profile> {
  const { header, columns } = await unpack(text);
  const zero = header.about.start ?? header.origin;
  const texts = ["unknown"].concat(header.texts, STATES, `${INCOMPLETE}no stack recorded]`);
  const names = ["all"].concat(header.names, texts);
  const firstLabel = names.length - texts.length;
  const owner = new Uint8Array(names.length).fill(Owner.System);
  owner.set(columns.ints("names.owner"), 1);
  const frames = readFrames(columns, firstLabel, texts.length);
  const column = (name: string) => fromOne(columns.ints(name));
  const profile: Profile = {
    ...{ header, zero, names, owner, firstLabel, texts, frames },
    firstStateText: header.texts.length + 1,
    firstLabelFrame: frames.name.length - texts.length,
    stacks: readStacks(columns, frames.name.length),
    threads: {
      name: column("threads.name"),
      pool: column("threads.pool"),
      process: column("threads.process"),
      identity: column("threads.alias").map((back, thread) => thread - back),
    },
    details: { subject: column("details.subject"), state: column("details.state"), holder: column("details.holder") },
    tables: [],
    spans: readSpans(columns, header.origin - zero),
  };
  const isIncomplete = incompleteStacks(profile);
  profile.tables = header.events.map((event, index) => readTable(columns, index, event, profile, isIncomplete));
  return profile;
}
