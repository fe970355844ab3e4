// A table that only renders the rows in sight, with a cursor for the keyboard.
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { handleKey, type Keys, useSize } from "./hooks";

const ROW = 24;

export interface Column<Row> {
  title: string;
  /** `wide` takes the room that is left, and `extra` goes on a phone. */
  class: string;
  /** `visible` has the rows in sight. */
  cell: (row: Row, visible: Row[]) => ComponentChildren;
  sort?: { isChosen: boolean; choose: () => void };
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  /** What a click or Enter does. */
  activate?: (row: Row) => void;
  keys?: (row: Row, moveTo: (row: Row) => void) => Keys;
  isMarked?: (row: Row) => boolean;
  empty: string;
}

function Heading<Row>({ column: { title, sort, class: classes } }: { column: Column<Row> }) {
  return (
    <th class={classes} aria-sort={sort?.isChosen ? "descending" : undefined}>
      {sort ? (
        <button type="button" onClick={sort.choose}>
          {title}
        </button>
      ) : (
        title
      )}
    </th>
  );
}

export function Grid<Row>({ label, columns, rows, activate, keys, isMarked, empty }: Props<Row>) {
  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const [scrolled, setScrolled] = useState(0);
  const [wanted, setCursor] = useState(0);
  const cursor = Math.min(wanted, rows.length - 1);
  const page = Math.ceil(height / ROW);
  const first = Math.max(0, Math.min(Math.floor(scrolled / ROW), rows.length - page));
  const visible = rows.slice(first, first + page + 1);

  const move = (to: number) => {
    const row = Math.max(0, Math.min(rows.length - 1, to));
    setCursor(row);
    scroller.current?.scrollTo(0, Math.min(row * ROW, Math.max(scrolled, (row + 2) * ROW - height)));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (rows.length === 0 || event.target !== event.currentTarget) return;
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: 2 - page, PageDown: page - 2, Home: -Infinity, End: Infinity };
    handleKey(event, {
      ...Object.fromEntries(Object.entries(steps).map(([key, step]) => [key, () => move(cursor + step)])),
      Enter: () => activate?.(rows[cursor]),
      ...keys?.(rows[cursor], (row) => move(rows.indexOf(row))),
    });
  };
  const onClick = (event: MouseEvent, index: number) => {
    setCursor(index);
    if (!(event.target as Element).closest("button") && !getSelection()?.toString()) activate?.(rows[index]);
  };
  return (
    <div class="grid" ref={scroller} onScroll={({ currentTarget }) => setScrolled(currentTarget.scrollTop)}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move through its rows */}
      <table aria-label={label} aria-rowcount={rows.length + 1} tabIndex={0} onKeyDown={onKeyDown}>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading column={column} />
            ))}
          </tr>
        </thead>
        <tbody
          class={activate ? "active" : ""}
          style={{ height: `${rows.length * ROW}px`, paddingTop: `${first * ROW}px` }}
        >
          {visible.map((row, index) => (
            <tr
              key={first + index}
              class={isMarked?.(row) ? "marked" : ""}
              aria-current={first + index === cursor}
              onClick={(event) => onClick(event, first + index)}
            >
              {columns.map((column) => (
                <td class={column.class}>{column.cell(row, visible)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length === 0 && <p class="empty">{empty}</p>}
    </div>
  );
}
