// Small pieces that several views use.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Owner, type Profile } from "../data/profile";
import { shorterForms } from "../draw/labels";
import { swatchOf } from "../draw/palette";
import { percent } from "../format";
import { useListener } from "./hooks";

export function Dot({ colour }: { colour: string }) {
  return <i class="dot" style={{ background: colour }} />;
}

/** A name whose package gives way first when there is no room. */
export function Name({ text, strong }: { text: string; strong?: boolean }) {
  const tail = shorterForms(text).find((form, at) => at > 0 && text.endsWith(form)) ?? text;
  return (
    <span class={strong ? "name own" : "name"} title={text}>
      <span class="package">{text.slice(0, -tail.length)}</span>
      <span>{tail}</span>
    </span>
  );
}

export function FrameName({ profile, name, kind }: { profile: Profile; name: number; kind: number }) {
  const owner = profile.owner[name];
  return (
    <>
      <Dot colour={swatchOf(kind, owner).colour} />
      <Name text={profile.names[name]} strong={owner === Owner.Application} />
    </>
  );
}

/** A percentage on a bar of that length. */
export function Share({ part, total }: { part: number; total: number }) {
  return (
    <span class="share" style={{ "--share": `${(100 * part) / total}%` }}>
      {part > 0 ? percent(part, total) : "–"}
    </span>
  );
}

export function Toggle(props: { on: boolean; title?: string; flip?: () => void; children: ComponentChildren }) {
  return (
    <button type="button" aria-pressed={props.on} title={props.title} disabled={!props.flip} onClick={props.flip}>
      {props.children}
    </button>
  );
}

export interface Tab {
  id: string;
  label: ComponentChildren;
}

export function Tabs(props: { name: string; tabs: Tab[]; chosen: string; choose: (id: string) => void }) {
  return (
    <div class={`tabs ${props.name.toLowerCase()}`} role="tablist" aria-label={props.name}>
      {props.tabs.map(({ id, label }) => (
        <button key={id} type="button" role="tab" aria-selected={id === props.chosen} onClick={() => props.choose(id)}>
          {label}
        </button>
      ))}
    </div>
  );
}

/** A button that opens a panel. `content` is only called while it is open. */
export function Menu(props: { label: ComponentChildren; on?: boolean; content: () => ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  const element = useRef<HTMLDivElement>(null);
  useListener(window, "pointerdown", ({ target }) => element.current?.contains(target as Node) || setOpen(false));
  useListener(document, "keydown", (event: KeyboardEvent) => {
    if (!isOpen || event.key !== "Escape") return;
    event.stopPropagation();
    element.current?.querySelector("button")?.focus();
    setOpen(false);
  });
  return (
    <div class="menu" ref={element}>
      <button type="button" class={props.on ? "on" : ""} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        {props.label}
      </button>
      {isOpen && <div class="panel">{props.content()}</div>}
    </div>
  );
}

/** Text beside the pointer, kept inside the window. */
export function Tooltip({ x, y, title, lines }: { x: number; y: number; title: string; lines: string[] }) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { style, offsetWidth, offsetHeight } = element.current as HTMLElement;
    const top = y + 18 + offsetHeight < innerHeight ? y + 18 : y - 12 - offsetHeight;
    style.translate = `${Math.max(4, Math.min(x + 12, innerWidth - offsetWidth - 20))}px ${Math.max(0, top)}px`;
  });
  return (
    <div class="tooltip" role="tooltip" aria-live="polite" ref={element}>
      <b>{title}</b>
      {lines.map((line) => (
        <div key={line}>{line}</div>
      ))}
    </div>
  );
}
