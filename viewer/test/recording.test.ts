// The page of a real JVM's recording, with the JDK's own reading of that recording as the truth.
import { join } from "node:path";
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { executablePath } from "./chromium.js";
import { click, open, overflows, PHONE, pointAt, rows, show, tooltip } from "./driver";
import { folder, jdk, jlume, lacks, repository, run } from "./tools";

interface Event {
  /** Seconds since the recording began. */
  time: number;
  length: number;
  thread: string;
  top?: { method: { name: string }; lineNumber: number };
}

const tool = (name: string) => join(jdk ?? "", name);
let start = 0;
let samples: Event[];
let requests: Event[];

function seconds(instant: string): number {
  const fraction = instant.match(/\.\d+/)?.[0] ?? "";
  return Date.parse(instant.replace(fraction, "")) / 1000 + Number(fraction);
}

function events(type: string): Event[] {
  const { recording } = JSON.parse(
    run(tool("jfr"), "print", "--json", "--stack-depth", "1", "--events", type, "own.jfr"),
  );
  return recording.events.map(({ values }) => ({
    time: seconds(values.startTime) - start,
    length: Number(values.duration?.slice(2, -1) ?? 0),
    thread: (values.sampledThread ?? values.eventThread).javaName,
    top: values.stackTrace?.frames[0],
  }));
}

async function selected(page: Page): Promise<number> {
  return Number((await page.getByLabel("Selected").locator("b").textContent())?.replace(/\D/g, ""));
}

/** Checks the count of a range, whose ends the page knows to the microsecond. */
async function expectRange(page: Page) {
  const ends = () => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("range")?.split("_").map(Number) ?? [];
  const inside = ([from, to]: number[]) => samples.filter(({ time }) => time >= from && time < to).length;
  await expect.poll(async () => Math.abs((await selected(page)) - inside(ends()))).toBeLessThanOrEqual(1);
  expect(inside(ends())).toBeGreaterThan(1);
  expect(inside(ends())).toBeLessThan(samples.length);
}

async function drag(page: Page, label: string, from: number[], to: number[]) {
  const { x = 0, y = 0, width = 0 } = (await page.getByLabel(label).boundingBox()) ?? {};
  await page.mouse.move(x + width * from[0], y + from[1]);
  await page.mouse.down();
  await page.mouse.move(x + width * to[0], y + to[1], { steps: 3 });
  await page.mouse.up();
}

describe.skipIf(lacks("chromium", executablePath) || lacks("a JDK with jfr", jdk))("a recording's page", () => {
  beforeAll(() => {
    run(tool("javac"), "-g", "-d", folder, join(repository, "workloads/Checkout.java"));
    run(tool("java"), "-XX:StartFlightRecording=filename=own.jfr,settings=profile", "Checkout");
    jlume("convert", "own.jfr", "-o", "own.html");
    start = seconds(JSON.parse(jlume("report", "own.jfr", "--json")).provenance.start);
    samples = events("jdk.ExecutionSample");
    requests = events("shop.Request");
  });

  test("says what was recorded", async () => {
    const page = await open("own.html");
    const header = await page.locator("header").innerText();
    expect(header).toMatch(new RegExp(`^Checkout.*\\d s\\s+${samples.length} samples.*Flight Recorder.*loss`, "s"));
    expect(await page.getByLabel("Events").innerText()).toMatch(/^cpu.*alloc.*lock/s);
  });

  test("selects a range on the timeline and on the heat map, for every view", async () => {
    const page = await open("own.html");
    await drag(page, "Timeline", [0.35, 10], [0.7, 10]);
    await expectRange(page);
    const count = await selected(page);
    expect((await pointAt(page, 0, 0.5))[1]).toBe(`${count} samples, 100%`);
    await show(page, "Table");
    const self = (await rows(page, "Methods")).reduce((sum, row) => sum + Number(row[1]), 0);
    expect(self).toBeLessThanOrEqual(count);
    expect(self).toBeGreaterThan(count / 2);

    await page.keyboard.press("Escape");
    await page.getByRole("button", { name: "Heat map" }).click();
    await drag(page, "Heat map", [0.52, 30], [0.52, 90]);
    await expectRange(page);
    expect(await page.locator(".chip").textContent()).toMatch(/\(6\d\d ms\)/);
  });

  test("marks custom events below the timeline, and a click selects one", async () => {
    const page = await open("own.html");
    const { x = 0, y = 0, width = 0, height = 0 } = (await page.getByLabel("Timeline").boundingBox()) ?? {};
    const lanes = new Set<string>();
    for (let up = 20; up < height - 40 && !lanes.has("shop.Request"); up += 11) {
      await page.mouse.move(x + width * 0.6, y + height - up);
      lanes.add((await tooltip(page))[0]);
    }
    expect((await tooltip(page))[2]).toMatch(/^number=\d+$/);
    await click(page);
    await page.locator(".chip").waitFor();
  });

  test("keeps only the samples inside slow requests", async () => {
    const page = await open("own.html");
    await page.getByRole("button", { name: "Inside" }).click();
    await page.getByLabel("Only samples inside").selectOption("shop.Request");
    await page.getByLabel("that took at least").fill("100");
    const slow = requests.filter(({ length }) => length >= 0.1);
    const isInside = ({ time, thread }: Event) =>
      slow.some(
        (request) => request.thread === thread && time >= request.time && time <= request.time + request.length,
      );
    await page.getByText(`${slow.length} events`).waitFor();
    expect(await selected(page)).toBe(samples.filter(isInside).length);
  });

  test("filters and groups by pool and thread", async () => {
    const page = await open("own.html");
    await page.getByRole("button", { name: /^Threads/ }).click();
    await page.getByLabel("clerk-*").check();
    expect(await selected(page)).toBe(samples.filter(({ thread }) => thread.startsWith("clerk-")).length);
    await page.keyboard.press("Escape");
    await page.getByLabel("Group").selectOption("thread");
    const [name, figures] = await pointAt(page, 1, 0.01);
    expect(Number.parseInt(figures, 10)).toBe(samples.filter(({ thread }) => thread === name).length);
  });

  test("lists a method's hot lines", async () => {
    const page = await open("own.html", "#view=method&method=Checkout.spin");
    const inSpin = samples.filter(({ top }) => top?.method.name === "spin");
    const [line, , count] = (await rows(page, "Lines"))[0];
    expect(Number(count)).toBeGreaterThanOrEqual(inSpin.filter(({ top }) => top?.lineNumber === Number(line)).length);
    expect(inSpin.map(({ top }) => String(top?.lineNumber))).toContain(line);
  });

  test("goes from an allocated class to where it is allocated", async () => {
    const page = await open("own.html", "#event=alloc");
    await show(page, "Classes");
    await page.getByRole("table").getByTitle("long[]", { exact: true }).click();
    await show(page, "Inverted");
    expect((await pointAt(page, 1, 0.5, "Inverted graph"))[0]).toBe("long[]");
    expect((await pointAt(page, 2, 0.5, "Inverted graph"))[0]).toBe("Checkout.price");
  });

  test("goes from a lock to what its holders did", async () => {
    const page = await open("own.html", "#event=lock&view=subjects&search=audit|Ledger");
    await page.getByRole("row", { name: "Checkout$Ledger" }).getByRole("button", { name: "clerk-*" }).click();
    await page.getByText("holders of Checkout$Ledger").waitFor();
    expect(Number.parseFloat(await page.getByText("matched").innerText())).toBeGreaterThan(70);
    expect(await selected(page)).toBeLessThan(samples.length);
  });

  test("hides idle threads at first", async () => {
    jlume("record", "-e", "wall", "-o", "wall.html", "--", tool("java"), "Checkout");
    const page = await open("wall.html", "#threads=spare&search=getTask");
    const chip = page.getByRole("button", { name: "idle threads hidden" });
    const busy = await selected(page);
    await chip.click();
    expect(await selected(page)).toBeGreaterThan(busy + 10);
    await page.goto(`${page.url().split("#")[0]}#search=Checkout.serve`);
    await page.getByRole("button", { name: "States" }).click();
    for (const state of await page.getByRole("checkbox").all()) {
      if (!(await state.evaluate((box) => box.parentElement?.textContent.startsWith("monitor")))) await state.uncheck();
    }
    expect(await page.locator(".chip").textContent()).toBe("monitor");
    expect(Number.parseFloat(await page.getByText("matched").innerText())).toBeGreaterThan(90);
  });

  test("fits a phone in every view", async () => {
    const page = await open("own.html", "#event=lock&heat=true&range=0.5_1.5&inside=shop.Request", PHONE);
    for (const view of ["Flame", "Inverted", "Tree", "Table", "Method", "Locks"]) {
      await show(page, view);
      await page.locator("main canvas, main tbody tr").first().waitFor();
      expect(await overflows(page), view).toBe(false);
    }
    await page.getByRole("button", { name: /^Threads/ }).click();
    expect(await overflows(page)).toBe(false);
  });
});
