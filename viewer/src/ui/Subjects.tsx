// What the events were about: the classes allocated, locked or thrown, and who held the locks.
import { useMemo } from "preact/hooks";
import type { Profile, Table } from "../data/profile";
import { percent } from "../format";
import { sumBy } from "../model/select";
import { type State, UNFILTERED } from "../state";
import { type Column, Grid } from "./Grid";
import { Name } from "./parts";
import type { Scene } from "./scene";
import { weightColumns } from "./weight-columns";

interface Subject {
  text: number;
  weight: number;
  /** By the text of a pool, the weight of the waits for its threads. */
  holders: Map<number, number>;
}

export function subjectTitle({ event }: Table): string {
  if (event.name === "lock" || event.name === "wall") return "Locks";
  return /alloc|leak|exception/.test(event.name) ? "Classes" : "Subjects";
}

/** The view of what the holders of a table's locks did while others waited, if the profile can tell. */
export function holdersView({ tables }: Profile, waits: Table, lock: string, range: number[]): Partial<State> | null {
  const timed = (name: string) => tables.find((table) => table.event.name === name && table.extent);
  const activity = timed("wall") ?? timed("cpu");
  if (!activity || !waits.hasHolders || !waits.extent) return null;
  return { ...UNFILTERED, range, event: activity.event.name, holders: waits.event.name, lock, view: "flame", zoom: [] };
}

function subjectsOf({ details, threads }: Profile, table: Table, weights: Float64Array): Subject[] {
  const subjects = new Map<number, Subject>();
  sumBy(table.detail, weights, details.subject.length).forEach((weight, detail) => {
    if (weight === 0) return;
    const text = details.subject[detail];
    const subject = subjects.get(text) ?? { text, weight: 0, holders: new Map() };
    const pool = threads.pool[details.holder[detail]];
    subject.weight += weight;
    if (pool) subject.holders.set(pool, (subject.holders.get(pool) ?? 0) + weight);
    subjects.set(text, subject);
  });
  return [...subjects.values()].sort((a, b) => b.weight - a.weight);
}

export function Subjects({ scene, table, weights }: { scene: Scene; table: Table; weights: Float64Array }) {
  const { profile, state, update, matches, unit } = scene;
  const { texts, firstLabel } = profile;
  const all = useMemo(() => subjectsOf(profile, table, weights), [profile, table, weights]);
  const holders = (row: Subject) => {
    const pools = [...row.holders].sort((a, b) => b[1] - a[1]).slice(0, 3);
    const view = pools.length > 0 && holdersView(profile, table, row.text ? texts[row.text] : "", state.range);
    const text = pools.map(([pool, weight]) => `${texts[pool]} ${percent(weight, row.weight)}`).join(", ");
    if (!view) return text;
    return (
      <button type="button" class="link" title="Show what they did while others waited" onClick={() => update(view)}>
        {text}
      </button>
    );
  };
  const title = subjectTitle(table);
  const columns: Column<Subject>[] = [
    ...weightColumns("Share", (row: Subject) => row.weight, { unit, total: scene.source.weights.total[0] }),
    { title, class: "wide", cell: (row) => <Name text={row.text ? texts[row.text] : "none"} /> },
    ...(table.hasHolders ? [{ title: "Held by", class: "wide", cell: holders }] : []),
  ];
  const rows = all.filter(({ text }) => !matches || matches.names[firstLabel + text]);
  const activate = ({ text }: Subject) => text && update({ subject: texts[text], view: "flame", zoom: [] });
  return <Grid label={title} columns={columns} rows={rows} activate={activate} empty="Nothing matches." />;
}
