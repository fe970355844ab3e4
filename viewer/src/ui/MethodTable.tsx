import { useMemo } from "preact/hooks";
import { type Method, methods } from "../model/methods";
import { type Column, Grid } from "./Grid";
import { FrameName } from "./parts";
import type { Scene } from "./scene";
import { weightColumns } from "./weight-columns";

export function MethodTable({ scene: { profile, source, state, update, matches, unit, open } }: { scene: Scene }) {
  const all = useMemo(() => methods(source), [source]);
  const rows = useMemo(() => {
    const [first, second] = state.sort === "total" ? (["total", "self"] as const) : (["self", "total"] as const);
    const matching = all.filter(({ name }) => !matches || matches.names[name]);
    return matching.sort((a, b) => b[first] - a[first] || b[second] - a[second]);
  }, [all, matches, state.sort]);
  const scale = { unit, total: source.weights.total[0] };
  const sort = (by: string) => ({ isChosen: state.sort === by, choose: () => update({ sort: by }) });
  const columns: Column<Method>[] = [
    ...weightColumns("Self", (row: Method) => row.self, scale, sort("self")),
    ...weightColumns("Total", (row: Method) => row.total, scale, sort("total")),
    { title: "Method", class: "wide", cell: (row) => <FrameName profile={profile} name={row.name} kind={row.kind} /> },
  ];
  const activate = (row: Method) => open(row.name);
  return <Grid label="Methods" columns={columns} rows={rows} activate={activate} empty="No method matches." />;
}
