// What is selected, in words. Each filter can be dropped here.
import { STATES, type Table } from "../data/profile";
import { amount, duration, percent } from "../format";
import type { Selection } from "../model/select";
import { type State, toggled, toRange } from "../state";
import { holdersView } from "./Subjects";
import type { Scene } from "./scene";
import { rangeText } from "./Timeline";

function chipsOf(state: State, table: Table, selection: Selection): [string, Partial<State>][] {
  const { threads, states, subject, inside, slower, holders, lock } = selection;
  const range = table.extent && toRange(state.range);
  const hidesIdle = states.length === 0 && table.states.includes(STATES.indexOf("idle"));
  const narrowsStates = states.length > 0 && table.states.some((code) => !states.includes(STATES[code]));
  const chips: [unknown, Partial<State>][] = [
    [range && `${rangeText(range)} (${duration(range.to - range.from)})`, { range: [] }],
    [threads.length > 2 ? `${threads[0]} and ${threads.length - 1} more` : threads.join(", "), { threads: [] }],
    [hidesIdle ? "idle threads hidden" : narrowsStates && states.join(", "), { states: hidesIdle ? STATES : [] }],
    [subject, { subject: "" }],
    [inside && `inside ${inside}${slower > 0 ? ` ≥ ${slower} ms` : ""}`, { inside: "", slower: 0 }],
    [holders && `holders of ${lock || "locks"} while others waited`, { holders: "", lock: "" }],
    [
      state.fold.includes("libraries") && "self includes folded library code",
      { fold: toggled(state.fold, "libraries"), zoom: [] },
    ],
  ];
  return chips.filter((chip): chip is [string, Partial<State>] => Boolean(chip[0]));
}

export function Chips({ scene, table, selection }: { scene: Scene; table: Table; selection: Selection }) {
  const { profile, state, update, source, unit } = scene;
  const selected = source.weights.total[0];
  const chips = chipsOf(state, table, selection);
  const holders = !selection.holders && holdersView(profile, table, selection.subject, state.range);
  if (chips.length === 0 && !holders) return null;
  return (
    <div class="chips">
      <output aria-label="Selected">
        <b>{amount(selected, unit)}</b>
        {chips.length > 0 && <span class="faint"> {percent(selected, table.total)} of all</span>}
      </output>
      {chips.map(([text, drop]) => (
        <button key={text} type="button" class="chip" title="Drop this" onClick={() => update(drop)}>
          {text}
        </button>
      ))}
      {holders && (
        <button type="button" class="link" onClick={() => update(holders)}>
          what the holders did
        </button>
      )}
    </div>
  );
}
