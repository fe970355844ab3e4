import type { Tree } from "./tree";
import type { Weights } from "./weights";

export interface Matches {
  /** By name. */
  names: Uint8Array;
  /** By stack: whether any of its frames matches, folded ones included. */
  stacks: Uint8Array;
}

/** Matches `query` as plain text or as a regular expression, in any case: `Cart$Item` and `get|put` both work. */
function matcher(query: string): RegExp {
  const plain = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // No one means a character class by the brackets of an array type or of a marker.
  if (/\[\]|^\[/.test(query)) return new RegExp(plain, "i");
  try {
    return new RegExp(`${plain}|${new RegExp(query.replace(/\|$/, "")).source}`, "i");
  } catch {
    return new RegExp(plain, "i");
  }
}

export function search({ profile, stacks: { parent, frame } }: Tree, query: string): Matches | null {
  if (!query) return null;
  const pattern = matcher(query);
  const names = new Uint8Array(profile.names.length);
  for (let name = 1; name < names.length; name++) names[name] = +pattern.test(profile.names[name]);
  const frameName = profile.frames.name;
  const stacks = new Uint8Array(parent.length);
  for (let stack = 1; stack < stacks.length; stack++) {
    stacks[stack] = stacks[parent[stack]] || names[frameName[frame[stack]]];
  }
  return { names, stacks };
}

export function matchedWeight({ stacks }: Matches, { leafStack, leafWeight }: Weights): number {
  return leafWeight.reduce((sum, weight, leaf) => sum + weight * stacks[leafStack[leaf]], 0);
}
