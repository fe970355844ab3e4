// From the state to the weighed tree. Each step is kept until what it depends on changes, so that a zoom repeats
// none of them, and a new range only the weighing.
import { useMemo } from "preact/hooks";
import type { Profile, Table } from "../data/profile";
import { arrange, GROUPS, type Group } from "../model/arrange";
import { search } from "../model/search";
import { type Selection, select, within } from "../model/select";
import { buildTree } from "../model/tree";
import { Scales } from "../model/weights";
import { type State, toRange } from "../state";

/** `value`, or an earlier one that equals it. Reading the address makes every list anew. */
export function useStable<T>(value: T): T {
  return useMemo(() => value, [JSON.stringify(value)]);
}

/** The groupings that tell a table's samples apart; the first is the default. */
export function groupsOf({ threads }: Profile, table: Table): Group[] {
  const hasThreads = threads.name.length > 1;
  const hasProcesses = threads.process.some(Boolean);
  const isUseful = {
    ...{ none: true, process: hasProcesses, pool: hasThreads, thread: hasThreads },
    ...{ state: table.states.length > 1, subject: table.hasSubjects },
  };
  const groups = GROUPS.filter((group) => isUseful[group]);
  return hasProcesses ? ["process", ...groups.filter((group) => group !== "process")] : groups;
}

/** The filters that mean something for this table. The others wait for an event that they apply to. */
function selectionOf({ threads, states, subject, inside, slower, holders, lock }: State, table: Table): Selection {
  return {
    ...{ threads, slower, lock },
    states: table.states.length > 1 ? states : [],
    subject: table.hasSubjects ? subject : "",
    inside: table.extent ? inside : "",
    holders: table.extent ? holders : "",
  };
}

export function usePipeline(profile: Profile, table: Table, state: State) {
  const groups = useMemo(() => groupsOf(profile, table), [profile, table]);
  const isGraph = ["flame", "inverted", "tree"].includes(state.view);
  const group = isGraph
    ? (groups.find((name) => name === (state.group || profile.header.conclusions.group)) ?? groups[0])
    : "none";
  const subjectLast = isGraph && table.hasSubjects && group !== "subject";
  const { stacks, leaves } = useMemo(
    () => arrange(profile, table, group, subjectLast),
    [profile, table, group, subjectLast],
  );
  const fold = useStable(state.fold);
  const tree = useMemo(() => buildTree(profile, stacks, fold), [profile, stacks, fold]);
  const selection = useStable(selectionOf(state, table));
  const filtered = useMemo(() => select(profile, table, selection), [profile, table, selection]);
  const range = useStable(toRange(state.range));
  const room = useMemo(() => new ArrayBuffer(table.weight.byteLength), [table]);
  const selected = useMemo(() => within(table, filtered, range, room), [table, filtered, range, room]);
  const scales = useMemo(() => new Scales(tree), [tree]);
  const source = useMemo(() => ({ tree, weights: scales.weigh(leaves, selected) }), [tree, scales, leaves, selected]);
  const matches = useMemo(() => search(tree, state.search), [tree, state.search]);
  return { groups: isGraph ? groups : [], group, leaves, selection, filtered, selected, source, matches };
}
