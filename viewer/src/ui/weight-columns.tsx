import type { Unit } from "../data/header";
import { figure } from "../format";
import type { Column } from "./Grid";
import { Share } from "./parts";

const TITLES: Partial<Record<Unit, string>> = {
  samples: "Samples",
  count: "Count",
  bytes: "Bytes",
  nanoseconds: "Time",
};

/** A weight as a share of `total`, and as a figure. */
export function weightColumns<Row>(
  title: string,
  weightOf: (row: Row) => number,
  { unit, total }: { unit: Unit; total: number },
  sort?: Column<Row>["sort"],
): Column<Row>[] {
  return [
    { title, class: "number", sort, cell: (row) => <Share part={weightOf(row)} total={total} /> },
    {
      title: TITLES[unit] ?? "Weight",
      class: "number extra faint",
      cell: (row) => (weightOf(row) > 0 ? figure(weightOf(row), unit) : ""),
    },
  ];
}
