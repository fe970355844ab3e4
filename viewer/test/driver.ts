// Uses a page as a person does. The graphs are canvases, so they are read by pointing at them.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { ROW } from "../src/draw/layout";
import { launch } from "./chromium.js";
import { folder } from "./tools";

export const LAPTOP = { width: 1366, height: 768 };
export const PHONE = { width: 390, height: 844 };

let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** Opens a file. The test fails if the page throws, shows a dialog, or loads anything else. */
export async function open(file: string, address = "", viewport = LAPTOP): Promise<Page> {
  browser ??= launch();
  const page = await (await browser).newPage({ viewport });
  const url = pathToFileURL(join(folder, file)).href;
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error.stack)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(`request: ${request.url()}`));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url + address);
  await page.locator("header, .empty").first().waitFor();
  return page;
}

/** Moves to a row of a graph, at a share of its width, and returns the lines of the tooltip there. */
export async function pointAt(page: Page, row: number, share: number, graph = "Flame graph"): Promise<string[]> {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  const box = await page.getByLabel(graph, { exact: true }).boundingBox();
  if (!box) throw new Error(`${graph} is not shown`);
  const offset = (row + 0.5) * ROW;
  await page.mouse.move(box.x + box.width * share, graph === "Callers" ? box.y + box.height - offset : box.y + offset);
  return tooltip(page);
}

export function tooltip(page: Page): Promise<string[]> {
  return page.getByRole("tooltip").locator("> *").allTextContents();
}

export async function click(page: Page) {
  await page.mouse.down();
  await page.mouse.up();
}

/** The colour that the first graph has in a row, at a share of its width. */
export function colourAt(page: Page, row: number, share: number): Promise<string> {
  const read = (canvas: HTMLCanvasElement, [y, x]: number[]) => {
    const pixel = canvas.getContext("2d")?.getImageData(canvas.width * x, y, 1, 1).data ?? [];
    return `#${[...pixel.slice(0, 3)].map((value) => value.toString(16).padStart(2, "0")).join("")}`;
  };
  return page
    .locator("main canvas")
    .first()
    .evaluate(read, [row * ROW, share]);
}

export async function show(page: Page, tab: string | RegExp) {
  await page.getByRole("tab", { name: tab }).click();
}

/** The text of the cells of a table's visible rows. */
export async function rows(page: Page, table: string): Promise<string[][]> {
  const all = page.getByRole("table", { name: table }).locator("tbody tr");
  await all.first().waitFor();
  return all.evaluateAll((list) =>
    list.map((row) => [...row.children].map((cell) => (cell.querySelector(".name") ?? cell).textContent)),
  );
}

export async function overflows(page: Page): Promise<boolean> {
  return page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
}
