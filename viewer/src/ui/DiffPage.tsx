// The page of a diff. Its profile has the two runs as its two tables, and Rust has judged which changes are real.
import { useMemo } from "preact/hooks";
import type { Change, Diff } from "../data/header";
import type { Profile } from "../data/profile";
import type { Look } from "../draw/flame";
import { GREW, paint, SHRANK, SWATCHES, type Theme } from "../draw/palette";
import { percent, signed } from "../format";
import type { Branch } from "../model/branch";
import { search } from "../model/search";
import { buildTree } from "../model/tree";
import { Scales } from "../model/weights";
import { useAddress } from "../state";
import { Graph } from "./Graph";
import { type Column, Grid } from "./Grid";
import { Header } from "./Header";
import { useTheme } from "./hooks";
import { Dot, Name, Tabs } from "./parts";
import { useStable } from "./pipeline";
import type { Scene } from "./scene";
import { Toolbar } from "./Toolbar";

const VIEWS = [
  { id: "flame", label: "Flame" },
  { id: "inverted", label: "Inverted" },
  { id: "table", label: "Changes" },
];
const WIDTHS = ["before", "after"].map((id) => ({ id, label: `Widths ${id}` }));
const GREY: [string, number] = [SWATCHES.other.colour, 0.35];
const SHOWN_ABOVE_GRAPH = 3;

/** A frame's weights before and after. */
function runsOf({ total, other }: Branch, showsBefore: boolean): [number, number] {
  return showsBefore ? [total, other] : [other, total];
}

/** Grey unless the method changed beyond noise; then the stronger, the more of this frame is new or gone. */
function changeColour(branch: Branch, showsBefore: boolean, changed: Set<string>): [string, number] {
  const [before, after] = runsOf(branch, showsBefore);
  const part = Math.abs(after - before) / Math.max(before, after);
  if (part < 0.02 || !changed.has(branch.source.tree.profile.names[branch.name])) return GREY;
  return [after > before ? GREW : SHRANK, 0.25 + Math.round(Math.sqrt(part) * 12) / 16];
}

function ChangeLegend({ theme }: { theme: Theme }) {
  const entries = { grew: GREW, shrank: SHRANK, "within noise": paint(...GREY, theme).fill };
  return Object.entries(entries).map(([label, colour]) => (
    <span key={label}>
      <Dot colour={colour} />
      {label}
    </span>
  ));
}

function Delta({ change, significant }: Change) {
  return <b class={significant ? (change > 0 ? "grew" : "shrank") : "faint"}>{signed(change)}</b>;
}

const COLUMNS: Column<Change>[] = [
  { title: "Change", class: "number", cell: (row) => <Delta {...row} /> },
  { title: "Noise", class: "number faint", cell: (row) => `±${row.noise.toFixed(1)}%` },
  { title: "Before", class: "number extra", cell: (row) => percent(row.before, 100) },
  { title: "After", class: "number extra", cell: (row) => percent(row.after, 100) },
  { title: "Of", class: "number extra faint", cell: (row) => row.measure },
  { title: "Method", class: "wide", cell: (row) => <Name text={row.method} strong={row.significant} /> },
  { title: "Mostly below", class: "wide extra faint", cell: (row) => row.caller && <Name text={row.caller} /> },
];

function Largest({ changes, show }: { changes: Change[]; show: (change: Change) => void }) {
  const largest = changes.filter((change) => change.significant).slice(0, SHOWN_ABOVE_GRAPH);
  return (
    largest.length > 0 && (
      <section class="findings" aria-label="Largest changes">
        <ol>
          {largest.map((change) => (
            <li key={change.method}>
              <button type="button" onClick={() => show(change)}>
                <Delta {...change} />
                <span class="faint">{`${percent(change.before, 100)} → ${percent(change.after, 100)} ${change.measure}`}</span>
                <span class="sentence">
                  <b>{change.method}</b> {change.caller && `mostly below ${change.caller}`}
                </span>
              </button>
            </li>
          ))}
        </ol>
      </section>
    )
  );
}

export function DiffPage({ profile, diff }: { profile: Profile; diff: Diff }) {
  const [state, update] = useAddress();
  const theme = useTheme(state.theme);
  const showsBefore = state.widths === "before";
  const fold = useStable(state.fold);
  const source = useMemo(() => {
    const tree = buildTree(profile, profile.stacks, fold);
    const [first, second] = profile.tables;
    const before = new Scales(tree).weigh(
      first.leaves,
      first.weight.map((weight) => weight * diff.scale),
    );
    const after = new Scales(tree).weigh(second.leaves, second.weight);
    return showsBefore ? { tree, weights: before, other: after } : { tree, weights: after, other: before };
  }, [profile, diff, fold, showsBefore]);
  const matches = useMemo(() => search(source.tree, state.search), [source, state.search]);
  const look = useMemo<Look>(() => {
    const changed = new Set(diff.changed);
    return { theme, matches: matches?.names, colourOf: (branch) => changeColour(branch, showsBefore, changed) };
  }, [diff, theme, matches, showsBefore]);

  const base = profile.tables[0].total * diff.scale;
  const { unit } = profile.tables[1].event;
  const describe = (branch: Branch) => {
    const [before, after] = runsOf(branch, showsBefore);
    const verdict = look.colourOf(branch) === GREY ? ", within noise" : "";
    return [`${percent(before, base)} → ${percent(after, base)}: ${signed((100 * (after - before)) / base)}${verdict}`];
  };
  const open = (name: number) => update({ view: "table", search: profile.names[name], zoom: [] });
  const scene: Scene = { profile, state, update, unit, source, matches, look, describe, open };
  const show = ({ method, change }: Change) =>
    update({ view: "flame", search: method, zoom: [], widths: change > 0 ? "after" : "before" });
  const matching = matches && new Set(profile.names.filter((_, name) => matches.names[name]));
  const rows = diff.changes.filter(({ method }) => !matching || matching.has(method));
  const { about } = profile.header;
  return (
    <>
      <Header title={diff.title} facts={diff.summary} blindSpots={about.notes} {...{ theme, update }} />
      <Largest changes={diff.changes} show={show} />
      <Toolbar scene={scene} views={VIEWS}>
        <Tabs name="Widths" tabs={WIDTHS} chosen={state.widths} choose={(widths) => update({ widths })} />
      </Toolbar>
      <main>
        {state.view === "table" ? (
          <Grid label="Changes" columns={COLUMNS} rows={rows} activate={show} empty="No listed change matches." />
        ) : (
          <Graph scene={scene} legend={<ChangeLegend theme={theme} />} more="its change" />
        )}
      </main>
    </>
  );
}
