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

/** Parents precede children, so one backward pass turns self weights into totals. */
function addUp(weights: Float64Array, parent: Int32Array) {
  for (let child = weights.length - 1; child > 0; child--) weights[parent[child]] += weights[child];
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

/**
 * Weighs one tree again and again in the same memory, since fresh pages cost more than the sums do. Each result
 * overwrites the one before.
 */
export class Scales {
  private readonly self: Float64Array;
  private readonly total: Float64Array;
  private readonly kind: Uint8Array;
  /** Rounded sums are good enough to pick a colour. */
  private readonly stackTotal: Float32Array;
  private readonly lead: Float32Array;

  constructor(private readonly tree: Tree) {
    const nodes = tree.parent.length;
    this.self = new Float64Array(nodes);
    this.total = new Float64Array(nodes);
    this.kind = new Uint8Array(nodes);
    this.stackTotal = new Float32Array(tree.node.length);
    this.lead = new Float32Array(nodes);
  }

  weigh({ leaf, stack: leafStack }: Leaves, rowWeights: Float64Array): Weights {
    const { tree, self, total, stackTotal, kind } = this;
    const leafWeight = sumBy(leaf, rowWeights, leafStack.length);
    self.fill(0);
    stackTotal.fill(0);
    for (let at = 0; at < leafStack.length; at++) {
      self[tree.node[leafStack[at]]] += leafWeight[at];
      stackTotal[leafStack[at]] += leafWeight[at];
    }
    total.set(self);
    addUp(total, tree.parent);
    this.electKinds();
    return { leafStack, leafWeight, self, total, kind };
  }

  private electKinds() {
    const { stackTotal, kind: leader, lead } = this;
    const { node, kind, stacks } = this.tree;
    leader.fill(Kind.Label);
    lead.fill(0);
    for (let stack = node.length - 1; stack > 0; stack--) {
      const weight = stackTotal[stack];
      if (weight === 0) continue;
      stackTotal[stacks.parent[stack]] += weight;
      if (kind[stack] !== FOLDED) vote(leader, lead, node[stack], kind[stack], weight);
    }
  }
}
