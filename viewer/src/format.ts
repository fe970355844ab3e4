import type { Event, Unit } from "./data/header";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function count(value: number): string {
  return whole.format(value);
}

export function plural(value: number, noun: string): string {
  return `${count(value)} ${noun}${Math.round(value) === 1 ? "" : "s"}`;
}

function threeDigits(value: number): string {
  return value >= 99.95 ? count(value) : value.toFixed(value >= 9.995 ? 1 : 2);
}

export function duration(seconds: number): string {
  if (seconds >= 7200) return `${threeDigits(seconds / 3600)} h`;
  if (seconds >= 600) return `${threeDigits(seconds / 60)} min`;
  if (seconds >= 1) return `${threeDigits(seconds)} s`;
  if (seconds >= 1e-3) return `${threeDigits(seconds * 1e3)} ms`;
  return seconds > 0 ? `${threeDigits(seconds * 1e6)} µs` : "0 s";
}

function bytes(value: number): string {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(value) / 10)));
  return power === 0 ? `${count(value)} B` : `${threeDigits(value / 1024 ** power)} ${"KMGTP"[power - 1]}iB`;
}

/** A weight for a column whose title gives its unit. */
export function figure(value: number, unit: Unit): string {
  if (unit === "bytes") return bytes(value);
  if (unit === "billionths") return (value / 1e9).toLocaleString("en", { maximumSignificantDigits: 9 });
  return unit === "nanoseconds" ? duration(value / 1e9) : count(value);
}

export function amount(value: number, unit: Unit): string {
  if (unit === "samples") return plural(value, "sample");
  return unit === "count" ? plural(value, "event") : figure(value, unit);
}

export function percent(part: number, total: number): string {
  const share = total > 0 ? (part / total) * 100 : 0;
  if (part === total && part > 0) return "100%";
  if (share > 0 && share < 0.005) return "<0.01%";
  return `${(part < total ? Math.min(share, 99.9) : share).toFixed(share > 0 && share < 1 ? 2 : 1)}%`;
}

export function signed(points: number): string {
  return `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)}%`;
}

/** A moment of the recording, with the digits that tell it from one `step` away. */
export function moment(seconds: number, step: number): string {
  const digits = Math.max(0, Math.min(6, Math.ceil(-Math.log10(step) - 1e-9)));
  if (step < 30 || seconds < 0) return `${seconds.toFixed(digits)} s`;
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (value: number) => String(value).padStart(2, "0");
  return `${hours > 0 ? `${hours}:${two(minutes)}` : minutes}:${two(rest)}`;
}

export function date(unixSeconds: number): string {
  return `${new Date(unixSeconds * 1000).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

/** A weight that fell within `seconds`, as a level: busy cores or threads, or so much a second. */
export function level(weight: number, seconds: number, { name, unit, period }: Event): string {
  const each = unit === "nanoseconds" ? 1e-9 : period;
  if (!each) return `${figure(weight / seconds, unit)}/s`;
  const busy = (weight * each) / seconds;
  return `${busy < 9.95 ? busy.toFixed(1) : count(busy)} ${name === "cpu" ? "cores" : "threads"}`;
}
