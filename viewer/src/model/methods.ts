// Sums by method and by line.
import type { Weighed } from "./branch";
import { vote } from "./weights";

export interface Method {
  name: number;
  kind: number;
  self: number;
  /** Recursion counts once. */
  total: number;
}

export function methods({ tree, weights }: Weighed): Method[] {
  const count = tree.profile.names.length;
  const [self, total, lead] = [new Float64Array(count), new Float64Array(count), new Float32Array(count)];
  const kind = new Uint8Array(count);
  const open = new Int32Array(count);
  for (let node = tree.firstChild[0]; node !== 0; ) {
    const name = tree.name[node];
    self[name] += weights.self[node];
    if (open[name]++ === 0) total[name] += weights.total[node];
    vote(kind, lead, name, weights.kind[node], weights.total[node]);
    let next = weights.total[node] > 0 ? tree.firstChild[node] : 0;
    for (; next === 0 && node !== 0; node = tree.parent[node]) {
      open[tree.name[node]]--;
      next = tree.nextSibling[node];
    }
    node = next;
  }
  const rows: Method[] = [];
  total.forEach((sum, name) => {
    if (sum > 0) rows.push({ name, kind: kind[name], self: self[name], total: sum });
  });
  return rows;
}

export interface Part {
  /** A line, with 0 for an unknown one, or a kind. */
  key: number;
  self: number;
  total: number;
}

/** A method's total split by line and by kind, largest first. Under recursion, its innermost call counts. */
export function partsOf({ tree, weights }: Weighed, name: number): { lines: Part[]; kinds: Part[] } {
  const { frames } = tree.profile;
  const { parent, frame } = tree.stacks;
  const innermost = new Int32Array(parent.length);
  const self = new Float64Array(frames.name.length);
  const total = new Float64Array(frames.name.length);
  for (let stack = 1; stack < parent.length; stack++) {
    innermost[stack] = frames.name[frame[stack]] === name ? frame[stack] : innermost[parent[stack]];
  }
  weights.leafStack.forEach((stack, leaf) => {
    total[innermost[stack]] += weights.leafWeight[leaf];
    if (innermost[stack] === frame[stack]) self[frame[stack]] += weights.leafWeight[leaf];
  });
  const by = (keys: Int32Array | Uint8Array) => {
    const parts = new Map<number, Part>();
    for (let at = 1; at < total.length; at++) {
      if (total[at] === 0) continue;
      const part = parts.get(keys[at]) ?? { key: keys[at], self: 0, total: 0 };
      part.self += self[at];
      part.total += total[at];
      parts.set(part.key, part);
    }
    return [...parts.values()].sort((a, b) => b.total - a.total);
  };
  return { lines: by(frames.line), kinds: by(frames.kind) };
}
