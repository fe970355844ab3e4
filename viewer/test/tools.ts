// The programs that the tests run: jlume, and a JDK.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { afterAll } from "vitest";

export const repository = resolve(import.meta.dirname, "../..");
const binary = process.env.JLUME_BIN ?? join(repository, "target/debug/jlume");
if (!existsSync(binary)) throw new Error(`${binary} is missing; run cargo build, or set JLUME_BIN`);

export const folder = mkdtempSync(join(tmpdir(), "jlume-viewer-"));
afterAll(() => rmSync(folder, { recursive: true }));

export function run(program: string, ...args: string[]): string {
  return execFileSync(resolve(program), args, { cwd: folder, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

export function jlume(...args: string[]): string {
  return run(binary, ...args);
}

/** Writes NAME.txt with these lines, and its page NAME.html. */
export function pageOf(name: string, lines: string[]): string {
  writeFileSync(join(folder, `${name}.txt`), `${lines.join("\n")}\n`);
  jlume("convert", `${name}.txt`, "-o", `${name}.html`);
  return `${name}.html`;
}

/** Whether tests that need `what` must be skipped. In CI that is a failure. */
export function lacks(what: string, found: unknown): boolean {
  if (found) return false;
  if (process.env.CI) throw new Error(`CI needs ${what}`);
  console.warn(`skipped: ${what} is not installed`);
  return true;
}

const cache = process.env.JLUME_CACHE ?? `/var/tmp/jlume-cache-${process.getuid?.()}`;

/** The bin folder of a JDK that has the jfr tool. */
export const jdk = [
  ...[21, 17, 25].map((release) => join(cache, `jdk-${release}/bin`)),
  join(process.env.JAVA_HOME ?? "/", "bin"),
  ...(process.env.PATH ?? "").split(delimiter),
].find((bin) => ["javac", "jfr"].every((tool) => existsSync(join(bin, tool))));

/** Seeded numbers below a limit. */
export function seeded(seed: number): (limit: number) => number {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}
