// Where the frames of a flame graph go.
import type { Branch } from "../model/branch";

/** The height of a row, in pixels. */
export const ROW = 18;
/** The narrowest frame that is drawn on its own, in pixels. */
const NARROWEST = 1.5;

export interface Box {
  x: number;
  width: number;
  /** Null for a run of frames that are each too narrow. */
  branch: Branch | null;
  /** The frames of such a run. */
  narrow: Branch[];
}

const NONE: Branch[] = [];

/** Rows of boxes from the root on, laid out as far as they are asked for. */
export class Layout {
  readonly rows: Box[][] = [];
  isComplete = false;

  /** `focus` and its ancestors fill the width. */
  constructor(
    readonly focus: Branch,
    readonly width: number,
  ) {
    for (let branch: Branch | null = focus; branch; branch = branch.parent) {
      this.rows.push([{ x: 0, width, branch, narrow: NONE }]);
    }
    this.rows.reverse();
  }

  /** Lays out rows until there are `count`, or no more. */
  extend(count: number) {
    while (!this.isComplete && this.rows.length < count) {
      const row: Box[] = [];
      for (const box of this.rows[this.rows.length - 1]) this.placeChildren(box, row);
      if (row.length > 0) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  boxAt(row: number, x: number): Box | undefined {
    return this.rows[row]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  boxOf(branch: Branch): Box | undefined {
    return this.rows[branch.depth]?.find((box) => box.branch === branch);
  }

  private placeChildren(parent: Box, row: Box[]) {
    if (!parent.branch) return;
    const scale = this.width / this.focus.total;
    let x = parent.x;
    let run: Box | null = null;
    for (const branch of parent.branch.children) {
      const width = branch.total * scale;
      if (width >= NARROWEST) {
        row.push({ x, width, branch, narrow: NONE });
        x += width;
      } else if (width > 0) {
        run ??= { x, width: 0, branch: null, narrow: [] };
        run.width += width;
        run.narrow.push(branch);
      }
    }
    // The narrow ones go last and together: left out, they would pass for the parent's self time.
    if (run && run.width >= NARROWEST / 2) row.push({ ...run, x });
  }
}
