// Paints the visible rows of a flame graph.
import { Owner } from "../data/profile";
import type { Branch } from "../model/branch";
import { blank, FONT } from "./canvas";
import { Labeller } from "./labels";
import { type Box, type Layout, ROW } from "./layout";
import { MATCH, type Paint, paint, SWATCHES, type Theme } from "./palette";

const PADDING = 4;
const NARROWEST_LABEL = 26;

export interface Look {
  theme: Theme;
  /** A frame's colour, and how much of it to use. */
  colourOf: (branch: Branch) => [string, number];
  /** By name, whether the search matches it. */
  matches: Uint8Array | undefined;
}

export interface Viewport {
  height: number;
  /** The rows that are at least partly visible. */
  first: number;
  last: number;
  topOf: (row: number) => number;
}

function labeller(font: string): Labeller {
  const context = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  context.font = font;
  return new Labeller((text) => context.measureText(text).width);
}

const FONTS = [FONT, `600 ${FONT}`].map((font) => ({ font, labeller: labeller(font) }));

function paintOf({ branch, narrow }: Box, isAncestor: boolean, { theme, colourOf, matches }: Look): Paint {
  if (!branch) {
    const hasMatch = matches && narrow.some(({ name }) => matches[name]);
    return paint(hasMatch ? MATCH : SWATCHES.other.colour, hasMatch ? 0.5 : 0.22, theme);
  }
  if (matches?.[branch.name]) return paint(MATCH, 1, theme);
  const [colour, strength] = colourOf(branch);
  return paint(colour, matches || isAncestor ? strength * 0.45 : strength, theme);
}

export function drawFlame(canvas: HTMLCanvasElement, layout: Layout, viewport: Viewport, look: Look) {
  const context = blank(canvas, layout.width, viewport.height);
  const { names, owner } = layout.focus.source.tree.profile;
  const snap = (x: number) => Math.round(x * devicePixelRatio) / devicePixelRatio;
  const labels: { text: string; colour: string; x: number; y: number }[][] = [[], []];
  let fill = "";
  for (let row = viewport.first; row <= viewport.last && row < layout.rows.length; row++) {
    const y = snap(viewport.topOf(row));
    for (const box of layout.rows[row]) {
      const colours = paintOf(box, row < layout.focus.depth, look);
      if (fill !== colours.fill) {
        fill = colours.fill;
        context.fillStyle = fill;
      }
      const x = snap(box.x);
      const width = snap(box.x + box.width) - x;
      context.fillRect(x, y, width >= 3 ? width - 1 : width, ROW - 1);
      if (width < NARROWEST_LABEL) continue;
      const bold = +(box.branch !== null && owner[box.branch.name] === Owner.Application);
      const name = box.branch ? names[box.branch.name] : `[${box.narrow.length} more]`;
      const text = FONTS[bold].labeller.fit(name, width - PADDING - 2);
      labels[bold].push({ text, colour: colours.text, x: x + PADDING, y: y + ROW / 2 });
    }
  }
  // Changing the font is slow, so each has one turn.
  FONTS.forEach(({ font }, bold) => {
    context.font = font;
    for (const { text, colour, x, y } of labels[bold]) {
      if (fill !== colour) {
        fill = colour;
        context.fillStyle = fill;
      }
      context.fillText(text, x, y);
    }
  });
}
