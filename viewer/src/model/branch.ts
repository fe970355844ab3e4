// The graphs that the views show. A branch finds its children when they are first asked for, so that the cost of a
// view follows what is visible: a whole inverted graph has as many nodes as all stacks have frames.
import { Kind } from "../data/profile";
import type { Tree } from "./tree";
import { vote, type Weights } from "./weights";

/** A tree with its weights, and in a diff those of the other run. */
export interface Weighed {
  tree: Tree;
  weights: Weights;
  other?: Weights;
}

export abstract class Branch {
  readonly depth: number;
  total = 0;
  /** The total in the other run. */
  other = 0;
  kind: number = Kind.Label;
  private found?: Branch[];

  constructor(
    readonly source: Weighed,
    readonly parent: Branch | null,
    readonly name: number,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** In alphabetical order. */
  get children(): Branch[] {
    this.found ??= this.expand().sort((a, b) => a.name - b.name);
    return this.found;
  }

  /** The weight of the samples in which this branch's frame is the innermost. */
  abstract get self(): number;

  protected abstract expand(): Branch[];

  /** The names from below the root to here. */
  path(): number[] {
    const names = [];
    for (let branch: Branch = this; branch.parent; branch = branch.parent) names.push(branch.name);
    return names.reverse();
  }

  /** The branch at the end of `path`, or the last one along it that exists. */
  follow(path: readonly number[]): Branch {
    let branch: Branch = this;
    for (const name of path) {
      const child = branch.children.find((candidate) => candidate.name === name);
      if (!child || child.total === 0) break;
      branch = child;
    }
    return branch;
  }
}

/** Nodes with one name, and below them their callees. */
class Callees extends Branch {
  private readonly nodes: number[] = [];
  private heaviest = 0;

  add(node: number): this {
    const { weights, other } = this.source;
    this.nodes.push(node);
    this.total += weights.total[node];
    if (other) this.other += other.total[node];
    if (weights.total[node] > this.heaviest) {
      this.heaviest = weights.total[node];
      this.kind = weights.kind[node];
    }
    return this;
  }

  get self(): number {
    return this.nodes.reduce((sum, node) => sum + this.source.weights.self[node], 0);
  }

  protected expand(): Branch[] {
    const { tree, weights, other } = this.source;
    const children: Callees[] = [];
    // The children of one node have distinct names already.
    const byName = this.nodes.length > 1 ? new Map<number, Callees>() : null;
    for (const node of this.nodes) {
      for (let child = tree.firstChild[node]; child !== 0; child = tree.nextSibling[child]) {
        if (weights.total[child] === 0 && !other?.total[child]) continue;
        let branch = byName?.get(tree.name[child]);
        if (!branch) {
          branch = new Callees(this.source, this, tree.name[child]);
          byName?.set(branch.name, branch);
          children.push(branch);
        }
        branch.add(child);
      }
    }
    return children;
  }
}

/** Paths on their way up the tree. A branch owns a slice of them, and sorts it by caller when it expands. */
interface Climb {
  /** The node that each path goes to next; 0 at its end. */
  next: Int32Array;
  weight: Float64Array;
  other: Float64Array | null;
  /** Working space: by name, 1 more than the index of its child branch; and room for a slice. */
  childOf: Int32Array;
  spare: { child: Int32Array; next: Int32Array; weight: Float64Array; other: Float64Array | null };
  election: { leader: Uint8Array; lead: Float32Array };
}

/** The paths that have come up to one name, and above them their callers. */
class Callers extends Branch {
  start = 0;
  end = 0;
  own = 0;

  constructor(
    source: Weighed,
    parent: Branch | null,
    name: number,
    private readonly climb: Climb,
  ) {
    super(source, parent, name);
  }

  get self(): number {
    return this.name !== 0 && (this.parent?.name ?? 0) === 0 ? this.own || (this.parent ? this.total : 0) : 0;
  }

  /** Makes the children with their weights, leaves their numbers of paths in `end`, and copies the slice aside. */
  private tally(): Callers[] {
    const { tree, weights } = this.source;
    const { next, weight, other, childOf, spare, election } = this.climb;
    const children: Callers[] = [];
    for (let path = this.start; path < this.end; path++) {
      const node = next[path];
      spare.child[path] = -1;
      if (node === 0) continue;
      const name = tree.name[node];
      if (childOf[name] === 0) {
        childOf[name] = children.push(new Callers(this.source, this, name, this.climb));
        election.lead[name] = 0;
      }
      const child = children[childOf[name] - 1];
      child.end++;
      child.total += weight[path];
      vote(election.leader, election.lead, name, weights.kind[node], weight[path]);
      spare.child[path] = childOf[name] - 1;
      spare.next[path] = tree.parent[node];
      spare.weight[path] = weight[path];
      if (other && spare.other) {
        child.other += other[path];
        spare.other[path] = other[path];
      }
    }
    return children;
  }

  protected expand(): Branch[] {
    const { next, weight, other, childOf, spare, election } = this.climb;
    const children = this.tally();
    let start = this.start;
    for (const child of children) {
      childOf[child.name] = 0;
      child.kind = election.leader[child.name];
      child.start = start;
      start += child.end;
      child.end = child.start;
    }
    for (let path = this.start; path < this.end; path++) {
      if (spare.child[path] < 0) continue;
      const to = children[spare.child[path]].end++;
      next[to] = spare.next[path];
      weight[to] = spare.weight[path];
      if (other && spare.other) other[to] = spare.other[path];
    }
    return children;
  }
}

/** The callers of `nodes`, which weigh `column`. A root named 0 has the nodes themselves as its children. */
function climb(source: Weighed, name: number, nodes: number[], column: "self" | "total"): Callers {
  const { tree, weights, other } = source;
  const names = tree.profile.names.length;
  const floats = () => new Float64Array(nodes.length);
  const integers = () => new Int32Array(nodes.length);
  const paths: Climb = {
    next: integers(),
    weight: floats(),
    other: other ? floats() : null,
    childOf: new Int32Array(names),
    spare: { child: integers(), next: integers(), weight: floats(), other: other ? floats() : null },
    election: { leader: new Uint8Array(names), lead: new Float32Array(names) },
  };
  const root = new Callers(source, null, name, paths);
  root.end = nodes.length;
  for (let path = 0; path < nodes.length; path++) {
    const node = nodes[path];
    paths.next[path] = name === 0 ? node : tree.parent[node];
    paths.weight[path] = weights[column][node];
    root.total += paths.weight[path];
    if (other && paths.other) {
      paths.other[path] = other[column][node];
      root.other += paths.other[path];
    }
  }
  return root;
}

/** From the outermost frames down. */
export function topDown(source: Weighed): Branch {
  return new Callees(source, null, 0).add(0);
}

/** From the innermost frames up. */
export function bottomUp(source: Weighed): Branch {
  const { weights, other } = source;
  const leaves = [];
  for (let node = 1; node < weights.self.length; node++) {
    if (weights.self[node] > 0 || other?.self[node]) leaves.push(node);
  }
  return climb(source, 0, leaves, "self");
}

/** The graphs of one method's callers and callees. Under recursion, its outermost call counts. */
export function around(source: Weighed, name: number): { callers: Branch; callees: Branch } {
  const { tree, weights } = source;
  const isInside = new Uint8Array(tree.parent.length);
  const callees = new Callees(source, null, name);
  const outermost = [];
  for (let node = 1; node < isInside.length; node++) {
    isInside[node] = isInside[tree.parent[node]];
    if (tree.name[node] === name && !isInside[node] && weights.total[node] > 0) {
      isInside[node] = 1;
      outermost.push(node);
      callees.add(node);
    }
  }
  const callers = climb(source, name, outermost, "total");
  callers.kind = callees.kind;
  callers.own = callees.self;
  return { callers, callees };
}
