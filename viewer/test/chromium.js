import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const folders = (process.env.PATH ?? "").split(delimiter);

/** The Chromium on PATH, if there is one. */
export const executablePath = folders.flatMap((folder) => NAMES.map((name) => join(folder, name))).find(existsSync);

export function launch() {
  if (!executablePath) throw new Error("chromium is not on PATH");
  return chromium.launch({ executablePath });
}
