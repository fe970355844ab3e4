// What the selected samples weigh, by stack and by node.
import { Kind } from "../data/profile";
import { sumBy } from "./select";
import type { Tree } from "./tree";

export interface Weights {
  /** By stack. */
  stackSelf: Float64Array;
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
export function vote(leader: Uint8Array, lead: Float64Array, index: number, kind: number, weight: number) {
  if (leader[index] === kind) {
    lead[index] += weight;
  } else {
    if (weight > lead[index]) leader[index] = kind;
    lead[index] = Math.abs(lead[index] - weight);
  }
}

export function weigh(tree: Tree, rowStack: Int32Array, rowWeights: Float64Array): Weights {
  const { stacks, node, name, parent } = tree;
  const { frames } = tree.profile;
  const stackSelf = sumBy(rowStack, rowWeights, node.length);
  const stackTotal = totals(stackSelf, stacks.parent);
  const self = new Float64Array(parent.length);
  const kind = new Uint8Array(parent.length).fill(Kind.Label);
  const lead = new Float64Array(parent.length);
  for (let stack = 1; stack < node.length; stack++) {
    if (stackTotal[stack] === 0) continue;
    const at = node[stack];
    const frame = stacks.frame[stack];
    self[at] += stackSelf[stack];
    if (frames.name[frame] === name[at]) vote(kind, lead, at, frames.kind[frame], stackTotal[stack]);
  }
  return { stackSelf, self, total: totals(self, parent), kind };
}
