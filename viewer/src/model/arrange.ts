// Puts labels above and below the stacks of a table: the thread or state first, the subject last.
import type { Leaves, Profile, Stacks, Table } from "../data/profile";
import { Nodes } from "./nodes";

export const GROUPS = ["none", "process", "pool", "thread", "state", "subject"] as const;
export type Group = (typeof GROUPS)[number];

export interface Arrangement {
  stacks: Stacks;
  leaves: Leaves;
}

/** By row, the text that it is grouped under. */
function groupTexts({ threads, details, firstStateText }: Profile, table: Table, group: Group): Int32Array {
  switch (group) {
    case "none":
      return new Int32Array(table.weight.length);
    case "state":
      return table.detail.map((detail) => firstStateText + details.state[detail]);
    case "subject":
      return table.detail.map((detail) => details.subject[detail]);
    default: {
      const texts = threads[group === "thread" ? "name" : group];
      return table.thread.map((thread) => texts[thread]);
    }
  }
}

/** The indexes of `keys` in the order of their values. */
function sortedIndexes(keys: Int32Array, limit: number): Int32Array {
  const next = new Int32Array(limit + 1);
  for (let i = 0; i < keys.length; i++) next[keys[i] + 1]++;
  for (let key = 1; key <= limit; key++) next[key] += next[key - 1];
  const order = new Int32Array(keys.length);
  for (let i = 0; i < keys.length; i++) order[next[keys[i]]++] = i;
  return order;
}

function toLeaves(rowStack: Int32Array, stackCount: number): Leaves {
  const numbers = new Int32Array(stackCount);
  const stacks: number[] = [];
  const leaf = rowStack.map((stack) => {
    numbers[stack] ||= stacks.push(stack);
    return numbers[stack] - 1;
  });
  return { leaf, stack: new Int32Array(stacks) };
}

export function arrange(profile: Profile, table: Table, group: Group, subjectLast: boolean): Arrangement {
  const { stacks, firstLabelFrame, details } = profile;
  if (group === "none" && !subjectLast) return { stacks, leaves: table.leaves };
  const texts = groupTexts(profile, table, group);
  const nodes = new Nodes(Math.min(stacks.parent.length, table.weight.length * 8));
  const rowStack = new Int32Array(table.weight.length);
  // `copy` remembers one root for each stack, so all rows of a root come together.
  const copy = new Int32Array(stacks.parent.length);
  const copiedUnder = new Int32Array(stacks.parent.length).fill(-1);
  const pending: number[] = [];
  for (const row of sortedIndexes(texts, profile.texts.length)) {
    const root = group === "none" ? 0 : nodes.child(0, firstLabelFrame + texts[row]);
    let stack = table.leaves.stack[table.leaves.leaf[row]];
    for (; stack !== 0 && copiedUnder[stack] !== root; stack = stacks.parent[stack]) pending.push(stack);
    let node = stack === 0 ? root : copy[stack];
    for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
      node = nodes.child(node, stacks.frame[next]);
      copy[next] = node;
      copiedUnder[next] = root;
    }
    const subject = subjectLast ? details.subject[table.detail[row]] : 0;
    rowStack[row] = subject ? nodes.child(node, firstLabelFrame + subject) : node;
  }
  const arranged = { parent: nodes.parent.subarray(0, nodes.size), frame: nodes.key.subarray(0, nodes.size) };
  return { stacks: arranged, leaves: toLeaves(rowStack, nodes.size) };
}
