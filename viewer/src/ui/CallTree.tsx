import { useMemo, useRef, useState } from "preact/hooks";
import { type Branch, topDown } from "../model/branch";
import { Nodes } from "../model/nodes";
import { type Column, Grid } from "./Grid";
import { FrameName } from "./parts";
import type { Scene } from "./scene";
import { weightColumns } from "./weight-columns";

interface Row {
  branch: Branch;
  /** Stands for the branch's path, and so outlives a change of selection. */
  id: number;
  isOpen: boolean;
  parent: Row | null;
}

/** Until the user says otherwise, a branch is open if it has this share of the whole, or most of its parent. */
const OPEN_SHARE = 0.2;

function flatten(root: Branch, paths: Nodes, choices: Map<number, boolean>): Row[] {
  const rows: Row[] = [];
  const pending: Row[] = [{ branch: root, id: 0, isOpen: true, parent: null }];
  for (let row = pending.pop(); row; row = pending.pop()) {
    rows.push(row);
    if (!row.isOpen) continue;
    for (const branch of row.branch.children.toSorted((a, b) => a.total - b.total || b.name - a.name)) {
      const id = paths.child(row.id, branch.name);
      const isHeavy = branch.total >= root.total * OPEN_SHARE || branch.total > row.branch.total * 0.9;
      pending.push({ branch, id, isOpen: choices.get(id) ?? isHeavy, parent: row });
    }
  }
  return rows.slice(1);
}

export function CallTree({ scene: { profile, source, matches, unit, open } }: { scene: Scene }) {
  const root = useMemo(() => topDown(source), [source]);
  const paths = useRef(new Nodes(0)).current;
  const [choices, setChoices] = useState(new Map<number, boolean>());
  const rows = useMemo(() => flatten(root, paths, choices), [root, paths, choices]);
  const setOpen = (row: Row, isOpen: boolean) => setChoices(new Map(choices).set(row.id, isOpen));

  // Indenting from the shallowest row in sight keeps deep stacks on the screen.
  const frame = ({ branch, isOpen }: Row, visible: Row[]) => (
    <>
      <span class="twig" style={{ "--depth": branch.depth - Math.min(...visible.map((row) => row.branch.depth)) }}>
        {branch.children.length === 0 ? "" : isOpen ? "▾" : "▸"}
      </span>
      <FrameName profile={profile} name={branch.name} kind={branch.kind} />
      <button type="button" class="link reveal" tabIndex={-1} onClick={() => open(branch.name)}>
        callers and callees
      </button>
    </>
  );
  const scale = { unit, total: root.total };
  const columns: Column<Row>[] = [
    ...weightColumns("Total", (row: Row) => row.branch.total, scale),
    ...weightColumns("Self", (row: Row) => row.branch.self, scale),
    { title: "Frame", class: "wide", cell: frame },
  ];
  const keys = (row: Row, moveTo: (row: Row) => void) => ({
    ArrowRight: () => setOpen(row, true),
    ArrowLeft: () => {
      if (row.isOpen && row.branch.children.length > 0) setOpen(row, false);
      else if (row.parent?.parent) moveTo(row.parent);
    },
    m: () => open(row.branch.name),
  });
  return (
    <Grid
      label="Call tree"
      columns={columns}
      rows={rows}
      activate={(row) => setOpen(row, !row.isOpen)}
      keys={keys}
      isMarked={(row) => Boolean(matches?.names[row.branch.name])}
      empty=""
    />
  );
}
