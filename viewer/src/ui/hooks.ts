import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { DARK, LIGHT, type Theme } from "../draw/palette";

/** The inner size of an element, which is 0 until it is first laid out. */
export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current as HTMLElement;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = target;
      setSize((last) => (last.width === width && last.height === height ? last : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}

/** Listens for as long as the component lives, always with the latest `listener`. */
export function useListener<E extends Event>(target: EventTarget, type: string, listener: (event: E) => void) {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const forward = (event: Event) => latest.current(event as E);
    target.addEventListener(type, forward);
    return () => target.removeEventListener(type, forward);
  }, [target, type]);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** The chosen theme, or else the system's. Its colours become the style sheet's variables. */
export function useTheme(chosen: string): Theme {
  const [system, setSystem] = useState(prefersDark.matches);
  useListener(prefersDark, "change", () => setSystem(prefersDark.matches));
  const theme = (chosen ? chosen === "dark" : system) ? DARK : LIGHT;
  useLayoutEffect(() => {
    const { dark, ...colours } = theme;
    const { style } = document.documentElement;
    style.colorScheme = dark ? "dark" : "light";
    for (const [name, colour] of Object.entries(colours)) style.setProperty(`--${name}`, colour);
  }, [theme]);
  return theme;
}

export type Keys = Record<string, () => void>;

/** Runs the action of an event's key, which then goes no further. */
export function handleKey(event: KeyboardEvent, keys: Keys) {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isShortcut || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  keys[event.key]();
}

/** Keys that work anywhere but in a field or a dialog. */
export function useKeys(keys: Keys) {
  useListener(window, "keydown", (event: KeyboardEvent) => {
    if (!(event.target as Element).closest?.("input:not([type=checkbox]), select, dialog")) handleKey(event, keys);
  });
}
