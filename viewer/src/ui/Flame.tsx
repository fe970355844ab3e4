// A flame graph in a scrolling box. The canvas is only as high as the box, whatever the depth of the stacks.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { drawFlame, type Viewport } from "../draw/flame";
import { type Box, Layout, ROW } from "../draw/layout";
import { KIND_NAMES, OWNER_NAMES } from "../draw/palette";
import { percent, plural } from "../format";
import type { Branch } from "../model/branch";
import { handleKey, type Keys, useSize } from "./hooks";
import { Tooltip } from "./parts";
import type { Scene } from "./scene";

interface Props {
  scene: Scene;
  label: string;
  focus: Branch;
  zoom: (branch: Branch) => void;
  /** Whether the root is at the bottom. */
  upwards?: boolean;
}

/** The frame under the pointer or the keyboard's cursor. */
interface Cursor {
  layout: Layout;
  box: Box;
  row: number;
  pointer?: { x: number; y: number };
}

const SLICE_MS = 6;

/** Lays out the rows beyond the visible ones in short slices, for the scroll bar's sake. */
function useRowCount(layout: Layout): number {
  const [, setCount] = useState(0);
  const shown = useRef(0);
  useEffect(() => {
    let timer = setTimeout(function slice() {
      const deadline = performance.now() + SLICE_MS;
      while (!layout.isComplete && performance.now() < deadline) layout.extend(layout.rows.length + 1);
      if (!layout.isComplete) timer = setTimeout(slice);
      else setCount((count) => count + 1);
    }, 20);
    return () => clearTimeout(timer);
  }, [layout]);
  // Shrinking before the depth is known would throw the scroll position back.
  shown.current = layout.isComplete ? layout.rows.length : Math.max(shown.current, layout.rows.length);
  return shown.current;
}

function arrowKeys(
  layout: Layout,
  { box, row }: Cursor,
  upwards: boolean,
  move: (box: Box, row: number) => void,
): Keys {
  layout.extend(row + 2);
  const go = (to: Box | undefined, toRow: number) => () => to && move(to, toRow);
  const at = layout.rows[row].indexOf(box);
  const children = (layout.rows[row + 1] ?? []).filter(({ branch }) => branch && branch.parent === box.branch);
  const inwards = go(children.sort((a, b) => b.width - a.width)[0], row + 1);
  const outwards = go(layout.boxAt(row - 1, box.x + box.width / 2), row - 1);
  return {
    ArrowLeft: go(layout.rows[row][at - 1], row),
    ArrowRight: go(layout.rows[row][at + 1], row),
    ArrowUp: upwards ? inwards : outwards,
    ArrowDown: upwards ? outwards : inwards,
  };
}

function FrameTip({ scene, box, x, y }: { scene: Scene; box: Box; x: number; y: number }) {
  const { branch, narrow } = box;
  if (!branch) {
    const weight = narrow.reduce((sum, { total }) => sum + total, 0);
    const lines = [percent(weight, scene.source.weights.total[0]), "Click for the widest."];
    return <Tooltip x={x} y={y} title={`${plural(narrow.length, "frame")} too narrow to draw`} lines={lines} />;
  }
  const { names, owner } = scene.profile;
  const nature = [OWNER_NAMES[owner[branch.name]], KIND_NAMES[branch.kind]].filter(Boolean).join(", ");
  return <Tooltip x={x} y={y} title={names[branch.name]} lines={[...scene.describe(branch), nature]} />;
}

function widest({ branch, narrow }: Box): Branch {
  return branch ?? narrow.reduce((a, b) => (b.total > a.total ? b : a));
}

export function Flame({ scene, label, focus, zoom, upwards = false }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [scrolled, setScrolled] = useState(0);
  const [lastCursor, setCursor] = useState<Cursor | null>(null);
  const layout = useMemo(() => new Layout(focus, width), [focus, width]);
  const viewport = useMemo<Viewport>(() => {
    const topOf = (row: number) => (upwards ? height + scrolled - (row + 1) * ROW : row * ROW - scrolled);
    return { height, first: Math.floor(scrolled / ROW), last: Math.floor((scrolled + height) / ROW), topOf };
  }, [height, scrolled, upwards]);
  layout.extend(viewport.last + 2);
  const rowCount = useRowCount(layout);
  useLayoutEffect(
    () => drawFlame(canvas.current as HTMLCanvasElement, layout, viewport, scene.look),
    [layout, viewport, scene.look],
  );

  const scrollTo = (offset: number) => scroller.current?.scrollTo(0, upwards ? -offset : offset);
  const reveal = (row: number) => scrollTo(Math.min(row * ROW, Math.max(scrolled, (row + 1) * ROW - height)));
  // Only a new zoom scrolls, and only if it is out of sight.
  useLayoutEffect(() => {
    if (focus.depth < viewport.first || focus.depth >= viewport.last - 3) scrollTo(Math.max(0, focus.depth - 3) * ROW);
  }, [focus.depth, height > 0]);

  const cursorAt = ({ clientX: x, clientY: y }: MouseEvent): Cursor | null => {
    const frame = (canvas.current as HTMLElement).getBoundingClientRect();
    const row = Math.floor((scrolled + (upwards ? frame.bottom - y : y - frame.top)) / ROW);
    const box = layout.boxAt(row, x - frame.left);
    return box ? { layout, box, row, pointer: { x, y } } : null;
  };
  const cursor = lastCursor?.layout === layout ? lastCursor : null;
  const onKeyDown = (event: KeyboardEvent) => {
    const from = cursor ?? { layout, box: layout.rows[focus.depth][0], row: focus.depth };
    const move = (box: Box, row: number) => {
      setCursor({ layout, box, row });
      reveal(row);
    };
    handleKey(event, {
      ...arrowKeys(layout, from, upwards, move),
      Enter: () => zoom(widest(from.box)),
      Backspace: () => zoom(focus.parent ?? focus),
      m: () => scene.open(widest(from.box).name),
    });
  };
  const onClick = (event: MouseEvent) => {
    const box = cursorAt(event)?.box;
    if (box && event.shiftKey) scene.open(widest(box).name);
    else if (box) zoom(widest(box));
  };

  const frame = cursor && canvas.current?.getBoundingClientRect();
  const top = cursor ? viewport.topOf(cursor.row) : 0;
  return (
    <div
      class={upwards ? "flame upwards" : "flame"}
      ref={scroller}
      onScroll={({ currentTarget }) => setScrolled(Math.max(0, currentTarget.scrollTop * (upwards ? -1 : 1)))}
    >
      <div class="depth" style={{ height: `${Math.max(height, rowCount * ROW)}px` }}>
        <div class="sheet" style={{ height: `${height}px` }}>
          <canvas
            ref={canvas}
            aria-label={label}
            tabIndex={0}
            style={{ cursor: cursor?.pointer ? "pointer" : "default" }}
            onPointerMove={(event) => event.pointerType === "mouse" && setCursor(cursorAt(event))}
            onPointerLeave={() => setCursor(null)}
            onBlur={() => setCursor(null)}
            onClick={onClick}
            onKeyDown={onKeyDown}
          />
          {cursor && (
            <div
              class="cursor"
              style={{ left: `${cursor.box.x}px`, top: `${top}px`, width: `${cursor.box.width}px` }}
            />
          )}
        </div>
      </div>
      {cursor && frame && (
        <FrameTip
          scene={scene}
          box={cursor.box}
          {...(cursor.pointer ?? { x: frame.left + cursor.box.x, y: frame.top + top + 4 })}
        />
      )}
    </div>
  );
}
