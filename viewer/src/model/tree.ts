// Merges stacks that differ only in lines and kinds, and folds them.
import { Owner, type Profile, type Stacks } from "../data/profile";
import { Nodes } from "./nodes";

export const FOLDS = ["libraries", "recursion"] as const;
export type Fold = (typeof FOLDS)[number];

export const FOLDED = 255;

/** The most methods in a cycle that counts as recursion. */
const LONGEST_CYCLE = 16;

/** Names below a root at index 0. Parents precede children, and 0 ends a list of siblings. */
export interface Tree {
  profile: Profile;
  stacks: Stacks;
  /** By stack: its node, and the kind of its frame, or FOLDED if that is not the node's. */
  node: Int32Array;
  kind: Uint8Array;
  /** By node. */
  parent: Int32Array;
  name: Int32Array;
  firstChild: Int32Array;
  nextSibling: Int32Array;
}

/** The node at which the path already ends if `name` below `node` completes a second round of a cycle, or 0. */
function endOfFirstRound({ parent, key }: Nodes, node: number, name: number): number {
  for (let end = node, length = 1; end !== 0 && length <= LONGEST_CYCLE; end = parent[end], length++) {
    if (key[end] !== name) continue;
    let second = node;
    let first = parent[end];
    while (second !== end && key[first] === key[second]) {
      first = parent[first];
      second = parent[second];
    }
    if (second === end) return end;
  }
  return 0;
}

export function buildTree(profile: Profile, stacks: Stacks, folds: readonly Fold[]): Tree {
  const { frames, owner } = profile;
  const libraries = folds.includes("libraries");
  const recursion = folds.includes("recursion");
  const isLibrary = (name: number) => owner[name] === Owner.Framework || owner[name] === Owner.Jdk;
  const nodes = new Nodes(stacks.parent.length);
  const node = new Int32Array(stacks.parent.length);
  const kind = new Uint8Array(node.length);
  for (let stack = 1; stack < node.length; stack++) {
    const caller = node[stacks.parent[stack]];
    const name = frames.name[stacks.frame[stack]];
    if (libraries && isLibrary(name) && isLibrary(nodes.key[caller])) {
      node[stack] = caller;
    } else {
      node[stack] = (recursion && endOfFirstRound(nodes, caller, name)) || nodes.child(caller, name);
    }
    kind[stack] = nodes.key[node[stack]] === name ? frames.kind[stacks.frame[stack]] : FOLDED;
  }
  const parent = nodes.parent.subarray(0, nodes.size);
  const firstChild = new Int32Array(nodes.size);
  const nextSibling = new Int32Array(nodes.size);
  for (let child = nodes.size - 1; child > 0; child--) {
    nextSibling[child] = firstChild[parent[child]];
    firstChild[parent[child]] = child;
  }
  return { profile, stacks, node, kind, parent, name: nodes.key.subarray(0, nodes.size), firstChild, nextSibling };
}
