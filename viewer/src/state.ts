// Everything that decides what the page shows. It lives in the address, so that a link shares it and Back undoes.
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import type { Range } from "./data/header";
import { FOLDS, type Fold } from "./model/tree";

export const INITIAL = {
  event: "",
  view: "flame",
  search: "",
  /** The method of the method view. */
  method: "",
  /** The names from the root to the zoomed frame. */
  zoom: [] as number[],
  /** The selected seconds, and those that the timeline is magnified to: both ends, or nothing. */
  range: [] as number[],
  window: [] as number[],
  heat: false,
  threads: [] as string[],
  states: [] as string[],
  subject: "",
  inside: "",
  slower: 0,
  holders: "",
  lock: "",
  group: "",
  fold: [] as Fold[],
  sort: "self",
  /** In a diff, the run that gives the frames their widths. */
  widths: "after",
  theme: "",
};

export type State = typeof INITIAL;

/** A change that is one of many small steps, such as a typed letter, replaces the last entry of the history. */
export type Update = (change: Partial<State>, history?: "replace") => void;

/** What narrows the samples, at its widest. */
export const UNFILTERED = {
  ...{ range: [], threads: [], states: [], subject: "" },
  ...{ inside: "", slower: 0, holders: "", lock: "" },
} satisfies Partial<State>;

const NUMBER_LISTS = ["zoom", "range", "window"];

export function toAddress(state: State): string {
  const fields = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (!Array.isArray(value)) {
      if (value !== INITIAL[key as keyof State]) fields.set(key, String(value));
    } else if (!NUMBER_LISTS.includes(key)) {
      for (const item of value) fields.append(key, String(item));
    } else if (value.length > 0) {
      fields.set(key, value.join("_"));
    }
  }
  return `#${fields}`;
}

export function fromAddress(address: string): State {
  const fields = new URLSearchParams(address.slice(1));
  const read = (key: string, initial: unknown) => {
    const text = fields.get(key);
    if (text === null) return initial;
    if (NUMBER_LISTS.includes(key)) return text.split("_").map(Number).filter(Number.isFinite);
    if (Array.isArray(initial)) return fields.getAll(key);
    if (typeof initial === "number") return Number(text) || 0;
    return typeof initial === "boolean" ? text === "true" : text;
  };
  const state = Object.fromEntries(Object.entries(INITIAL).map(([key, value]) => [key, read(key, value)])) as State;
  return { ...state, fold: FOLDS.filter((fold) => state.fold.includes(fold)) };
}

export function toRange(ends: number[]): Range | null {
  const [from, to] = ends;
  // The axis of a range that is shorter than this could not be counted out.
  return ends.length === 2 && to - from > Math.max(1e-7, Math.abs(from) * 1e-12) ? { from, to } : null;
}

/** The ends of a range, to the microsecond. */
export function fromRange({ from, to }: Range): number[] {
  return [from, to].map((seconds) => Math.round(seconds * 1e6) / 1e6);
}

export function toggled<T>(list: readonly T[], item: T): T[] {
  return list.includes(item) ? list.filter((other) => other !== item) : [...list, item];
}

/** Browsers ignore or refuse a page that rewrites its address many times a second. */
const REPLACE_DELAY_MS = 350;

export function useAddress(): [State, Update] {
  const [state, setState] = useState(() => fromAddress(location.hash));
  const latest = useRef({ state, timer: 0 });
  useEffect(() => {
    const follow = () => {
      clearTimeout(latest.current.timer);
      latest.current = { state: fromAddress(location.hash), timer: 0 };
      setState(latest.current.state);
    };
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  const update = useCallback<Update>((change, mode) => {
    const last = latest.current;
    const next = { ...last.state, ...change };
    if (toAddress(next) === toAddress(last.state)) return;
    const settle = () => history.replaceState(null, "", toAddress(latest.current.state));
    clearTimeout(last.timer);
    if (!mode && (location.hash || "#") !== toAddress(last.state)) settle();
    if (!mode) history.pushState(null, "", toAddress(next));
    latest.current = { state: next, timer: mode ? setTimeout(settle, REPLACE_DELAY_MS) : 0 };
    setState(next);
  }, []);
  return [state, update];
}
