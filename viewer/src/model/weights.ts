// What the selected samples weigh, by leaf and by node.
import { Kind, type Leaves } from "../data/profile";
import { sumBy } from "./select";
import { FOLDED, type Tree } from "./tree";

export interface Weights {
  /** By leaf: its stack and its weight. */
  leafStack: Int32Array;
  leafWeight: Float64Array;
  /** By node. */
  self: Float64Array;
  total: Float64Array;
  /** The kind that most of a node's weight has, where one kind has the majority. */
  kind: Uint8Array;
}

function totals(self: Float64Array, parent: Int32Array): Float64Array {
  const total = self.slice();
  // Parents precede children, so one backward pass yields totals.
  for (let child = total.length - 1; child > 0; child--) total[parent[child]] += total[child];
  return total;
}

/** One step of a weighted Boyer-Moore vote in the election with this index. */
export function vote(leader: Uint8Array, lead: Float32Array, index: number, kind: number, weight: number) {
  if (leader[index] === kind) {
    lead[index] += weight;
  } else {
    if (weight > lead[index]) leader[index] = kind;
    lead[index] = Math.abs(lead[index] - weight);
  }
}

/** Rounded sums are good enough to pick a colour, and take half the memory. */
function kindsOf(tree: Tree, leafStack: Int32Array, leafWeight: Float64Array): Uint8Array {
  const { node, kind, stacks } = tree;
  const total = new Float32Array(node.length);
  for (let leaf = 0; leaf < leafStack.length; leaf++) total[leafStack[leaf]] += leafWeight[leaf];
  const leader = new Uint8Array(tree.parent.length).fill(Kind.Label);
  const lead = new Float32Array(leader.length);
  for (let stack = node.length - 1; stack > 0; stack--) {
    const weight = total[stack];
    if (weight === 0) continue;
    total[stacks.parent[stack]] += weight;
    if (kind[stack] !== FOLDED) vote(leader, lead, node[stack], kind[stack], weight);
  }
  return leader;
}

export function weigh(tree: Tree, { leaf, stack: leafStack }: Leaves, rowWeights: Float64Array): Weights {
  const leafWeight = sumBy(leaf, rowWeights, leafStack.length);
  const self = new Float64Array(tree.parent.length);
  for (let at = 0; at < leafStack.length; at++) self[tree.node[leafStack[at]]] += leafWeight[at];
  return { leafStack, leafWeight, self, total: totals(self, tree.parent), kind: kindsOf(tree, leafStack, leafWeight) };
}
