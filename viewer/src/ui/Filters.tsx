// The menus that narrow the samples.
import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { SpanKind, STATES, type Table } from "../data/profile";
import { count, percent, plural } from "../format";
import { isChosenSpan, type Selection, select, showsState, sumBy, within } from "../model/select";
import { toggled, toRange } from "../state";
import { Menu } from "./parts";
import type { Scene } from "./scene";

interface Props {
  scene: Scene;
  table: Table;
  selection: Selection;
}

/** More entries than this are left to the menu's own search. */
const LONGEST_LIST = 100;

function Choice(props: { on: boolean; flip: () => void; note: string; class?: string; children: ComponentChildren }) {
  return (
    <label class={`choice ${props.class ?? ""}`}>
      <input type="checkbox" checked={props.on} onChange={props.flip} />
      <span>{props.children}</span>
      <span class="faint">{props.note}</span>
    </label>
  );
}

/** By thread or detail, what the other filters leave. */
function useSums({ scene: { profile, state }, table, selection }: Props, by: "thread" | "detail") {
  return useMemo(() => {
    const widened = by === "thread" ? { threads: [] } : { states: STATES };
    const weights = within(table, select(profile, table, { ...selection, ...widened }), toRange(state.range));
    const sums = sumBy(table[by], weights, (by === "thread" ? profile.threads.name : profile.details.state).length);
    return { sums, total: sums.reduce((a, b) => a + b, 0) };
  }, [profile, table, selection, state.range, by]);
}

function ThreadList(props: Props) {
  const { profile, state, update } = props.scene;
  const { threads, texts } = profile;
  const [query, setQuery] = useState("");
  const { sums, total } = useSums(props, "thread");
  const pools = useMemo(() => {
    const byText = (keys: Int32Array) => sumBy(keys, sums, texts.length);
    const [poolSums, nameSums] = [byText(threads.pool), byText(threads.name)];
    const members = new Map<number, Set<number>>();
    threads.name.forEach((name, thread) => {
      if (sums[thread] === 0 || !texts[name].toLowerCase().includes(query.toLowerCase())) return;
      members.set(threads.pool[thread], (members.get(threads.pool[thread]) ?? new Set<number>()).add(name));
    });
    const entries = (ids: Iterable<number>, weights: Float64Array) =>
      [...ids].sort((a, b) => weights[b] - weights[a]).map((id) => ({ id, weight: weights[id] }));
    const withThreads = (pool: { id: number; weight: number }) => ({
      ...pool,
      threads: entries(members.get(pool.id) ?? [], nameSums),
    });
    return entries(members.keys(), poolSums).map(withThreads);
  }, [threads, texts, sums, query]);
  const choice = ({ id, weight }: { id: number; weight: number }, suffix = "") => (
    <Choice
      key={id}
      on={state.threads.includes(texts[id])}
      flip={() => update({ threads: toggled(state.threads, texts[id]) })}
      note={percent(weight, total)}
    >
      {texts[id] + suffix}
    </Choice>
  );
  return (
    <>
      <input type="search" placeholder="Find a thread" onInput={(event) => setQuery(event.currentTarget.value)} />
      {pools.slice(0, LONGEST_LIST).map((pool) =>
        pool.threads.length === 1 ? (
          choice(pool.threads[0])
        ) : (
          <details key={pool.id} open={query !== ""}>
            <summary>{choice(pool, ` (${count(pool.threads.length)})`)}</summary>
            {pool.threads.slice(0, LONGEST_LIST).map((thread) => choice(thread))}
          </details>
        ),
      )}
      {pools.length > LONGEST_LIST && <p class="faint">{count(pools.length - LONGEST_LIST)} more</p>}
    </>
  );
}

function StateList(props: Props) {
  const { profile, state, update } = props.scene;
  const { sums, total } = useSums(props, "detail");
  const byState = sumBy(profile.details.state, sums, STATES.length);
  const shown = props.table.states.map((code) => STATES[code]).filter((name) => showsState(state, name));
  return props.table.states.map((code) => (
    <Choice
      key={code}
      on={shown.includes(STATES[code])}
      flip={() => update({ states: toggled(shown, STATES[code]) })}
      note={percent(byState[code], total)}
    >
      {STATES[code]}
    </Choice>
  ));
}

function SpanForm({ scene: { profile, state, update }, selection, names }: Props & { names: string[] }) {
  const chosen = profile.spans.kind.filter((_, span) => isChosenSpan(profile, span, selection)).length;
  return (
    <div class="form">
      <label>
        Only samples inside
        <select value={state.inside} onChange={(event) => update({ inside: event.currentTarget.value })}>
          <option value="">(no event)</option>
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        that took at least (ms)
        <input
          type="number"
          min="0"
          step="any"
          defaultValue={state.slower}
          onInput={(event) => update({ slower: Number(event.currentTarget.value) }, "replace")}
        />
      </label>
      {state.inside && <p class="faint">{plural(chosen, "event")}</p>}
    </div>
  );
}

export function Filters(props: Props) {
  const { scene, table } = props;
  const { state, profile } = scene;
  const customNames = useMemo(() => {
    const names = new Set(profile.spans.name.filter((_, span) => profile.spans.kind[span] === SpanKind.Custom));
    return [...names].map((name) => profile.texts[name]).sort();
  }, [profile]);
  return (
    <>
      {profile.threads.name.length > 1 && (
        <Menu label="Threads" on={state.threads.length > 0} content={() => <ThreadList {...props} />} />
      )}
      {table.states.length > 1 && (
        <Menu label="States" on={state.states.length > 0} content={() => <StateList {...props} />} />
      )}
      {customNames.length > 0 && table.extent && (
        <Menu label="Inside" on={state.inside !== ""} content={() => <SpanForm {...props} names={customNames} />} />
      )}
    </>
  );
}
