// The choice of view, the search and the folds, with their keys.
import type { ComponentChildren } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { percent } from "../format";
import { matchedWeight } from "../model/search";
import type { Fold } from "../model/tree";
import { type State, toggled, UNFILTERED } from "../state";
import { handleKey, useKeys } from "./hooks";
import { type Tab, Tabs, Toggle } from "./parts";
import type { Scene } from "./scene";

/** The next thing for Escape to drop. */
function loosened({ zoom, search, range }: State): Partial<State> {
  if (zoom.length > 0) return { zoom: [] };
  if (search) return { search: "" };
  return range.length > 0 ? { range: [] } : { ...UNFILTERED, window: [] };
}

export function Toolbar({ scene, views, children }: { scene: Scene; views: Tab[]; children: ComponentChildren }) {
  const { state, update, matches, source } = scene;
  const field = useRef<HTMLInputElement>(null);
  const show = (view: string) => update({ view, zoom: [] });
  const fold = (what: Fold) => () => update({ fold: toggled(state.fold, what), zoom: [] });
  const toView = () => document.querySelector<HTMLElement>("main canvas, main table")?.focus();
  useKeys({
    ...Object.fromEntries(views.map(({ id }, index) => [index + 1, () => show(id)])),
    "/": () => field.current?.select(),
    i: () => show(state.view === "inverted" ? "flame" : "inverted"),
    f: fold("libraries"),
    r: fold("recursion"),
    Escape: () => update(loosened(state)),
    ArrowDown: toView,
  });
  const clear = () => {
    update({ search: "" }, "replace");
    field.current?.blur();
  };
  const matched = useMemo(() => matches && matchedWeight(matches, source.weights), [matches, source]);
  return (
    <div class="toolbar">
      <Tabs name="Views" tabs={views} chosen={state.view} choose={show} />
      <label class="search">
        <input
          ref={field}
          type="search"
          aria-label="Search"
          placeholder="Search  /"
          spellcheck={false}
          value={state.search}
          onInput={({ currentTarget }) => update({ search: currentTarget.value }, "replace")}
          onKeyDown={(event) => handleKey(event, { Escape: clear, Enter: toView })}
        />
        {matched !== null && <output>{percent(matched, source.weights.total[0])} matched</output>}
      </label>
      <div class="options">
        {children}
        <Toggle
          on={state.fold.includes("libraries")}
          flip={fold("libraries")}
          title="Show each run of framework and JDK frames as its first frame"
        >
          Fold libraries
        </Toggle>
        <Toggle on={state.fold.includes("recursion")} flip={fold("recursion")} title="Show repeated calls once">
          Fold recursion
        </Toggle>
      </div>
    </div>
  );
}
