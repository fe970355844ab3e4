// The top of the page: what was recorded, what the profile lacks, the theme and the keys.
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Theme } from "../draw/palette";
import { plural } from "../format";
import type { Update } from "../state";
import { useKeys } from "./hooks";

const KEYS = [
  ["1 – 6", "Choose the view"],
  ["[ ]", "Previous and next event"],
  ["/", "Search by text or regular expression"],
  ["i", "Invert the graph"],
  ["f r", "Fold libraries, fold recursion"],
  ["h t", "Heat map, theme"],
  ["Esc", "Drop the zoom, then the search, then the range, then the filters"],
  ["← ↑ ↓ →", "Move through the graph or table, or move the range on the timeline (with Shift, its end)"],
  ["Enter ⌫", "Zoom in and out"],
  ["m", "The frame's callers and callees"],
];

interface Props {
  title: string;
  facts: string[];
  blindSpots: string[];
  theme: Theme;
  update: Update;
}

export function Header({ title, facts, blindSpots, theme, update }: Props) {
  const help = useRef<HTMLDialogElement>(null);
  const showHelp = () => help.current?.showModal();
  const switchTheme = () => update({ theme: theme.dark ? "light" : "dark" }, "replace");
  useKeys({ "?": showHelp, t: switchTheme });
  useLayoutEffect(() => {
    document.title = `${title} – jlume`;
  }, [title]);
  return (
    <header>
      <h1>{title}</h1>
      <ul class="facts">
        {facts.map((fact) => (
          <li key={fact}>{fact}</li>
        ))}
      </ul>
      <nav>
        <button type="button" onClick={switchTheme}>
          {theme.dark ? "Light" : "Dark"}
        </button>
        <button type="button" class="extra" onClick={showHelp}>
          Keys
        </button>
      </nav>
      {blindSpots.length > 0 && (
        <details class="blind">
          <summary>
            <b>{plural(blindSpots.length, "blind spot")}</b> {blindSpots[0]}
          </summary>
          {blindSpots.slice(1).map((sentence) => (
            <p key={sentence}>{sentence}</p>
          ))}
        </details>
      )}
      <dialog ref={help} aria-label="Keys">
        <dl>
          {KEYS.map(([keys, meaning]) => (
            <div key={keys}>
              <dt>{keys}</dt>
              <dd>{meaning}</dd>
            </div>
          ))}
        </dl>
        <form method="dialog">
          <span class="faint">The address holds the whole view: copy it to share what you see.</span>
          <button type="submit">Close</button>
        </form>
      </dialog>
    </header>
  );
}
