// Colours. The hues are Okabe and Ito's, which stay apart under the common kinds of colour blindness.
import { Kind, Owner } from "../data/profile";

export interface Theme {
  dark: boolean;
  background: string;
  text: string;
  faint: string;
  line: string;
  accent: string;
}

export const LIGHT: Theme = {
  ...{ dark: false, background: "#ffffff", text: "#1a2029" },
  ...{ faint: "#5d6877", line: "#dde1e7", accent: "#0a6ab5" },
};
export const DARK: Theme = {
  ...{ dark: true, background: "#14171c", text: "#e4e8ee" },
  ...{ faint: "#98a3b3", line: "#2e343e", accent: "#6cbcf2" },
};

export interface Swatch {
  label: string;
  colour: string;
}

export const SWATCHES = {
  compiled: { label: "Java", colour: "#56b4e9" },
  inlined: { label: "inlined", colour: "#1fb58a" },
  c1: { label: "C1", colour: "#2a62c4" },
  interpreted: { label: "interpreted", colour: "#da86bd" },
  vm: { label: "JVM", colour: "#f0e442" },
  native: { label: "native", colour: "#eea320" },
  kernel: { label: "kernel", colour: "#c44e00" },
  other: { label: "other", colour: "#aab1bb" },
} satisfies Record<string, Swatch>;

export const MATCH = "#b5179e";
export const GREW = "#d9480f";
export const SHRANK = "#1c7ed6";

/** By kind. */
export const KIND_NAMES = [
  ...["interpreted", "compiled by C1", "compiled", "inlined", "native method", "JVM stub"],
  ...["JVM", "native", "kernel", "marker", "", ""],
];
/** By owner. */
export const OWNER_NAMES = ["application", "library", "JDK", ""];

const { compiled, inlined, c1, interpreted, vm, native, kernel, other } = SWATCHES;
const BY_KIND = [interpreted, c1, compiled, inlined, native, vm, vm, native, kernel, other, other, other];

export function swatchOf(kind: number, owner: number): Swatch {
  return kind === Kind.Unknown && owner !== Owner.System ? compiled : BY_KIND[kind];
}

export function channels(colour: string): number[] {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

/** `strength` of `colour` over `base`. */
export function mix(colour: string, base: string, strength: number): string {
  const under = channels(base);
  const mixed = channels(colour).map((value, i) => Math.round(value * strength + under[i] * (1 - strength)));
  return `#${mixed.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
}

export interface Paint {
  fill: string;
  text: string;
}

const paints = new Map<string, Paint>();

/** A fill, with the text colour that reads best on it. */
export function paint(colour: string, strength: number, theme: Theme): Paint {
  const key = colour + strength + theme.background;
  let known = paints.get(key);
  if (!known) {
    const fill = mix(colour, theme.background, strength);
    const [red, green, blue] = channels(fill).map((value) => (value / 255) ** 2.2);
    known = { fill, text: 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.19 ? "#0d1117" : "#f5f7fa" };
    paints.set(key, known);
  }
  return known;
}

/** The application's frames have the full colour, and the others recede, unless no frame is the application's. */
export function strengthOf(owner: number, hasApplication: boolean, theme: Theme): number {
  if (owner === Owner.Application) return 1;
  if (!hasApplication) return 0.8;
  if (owner === Owner.System) return theme.dark ? 0.55 : 0.52;
  return theme.dark ? 0.36 : 0.38;
}
