// Each view in Chromium, on profiles whose numbers are known.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { MATCH, SWATCHES } from "../src/draw/palette";
import { executablePath } from "./chromium.js";
import { click, colourAt, LAPTOP, open, overflows, PHONE, pointAt, rows, show, tooltip } from "./driver";
import { folder, jlume, lacks, pageOf } from "./tools";

const ROOT = "java.lang.Thread.run_[j];org.apache.Valve.invoke_[j]";
const SHOP = [
  `${ROOT};shop.Cart.total_[j];java.util.HashMap.get_[i] 4000`,
  `${ROOT};shop.Cart.total_[j] 1000`,
  `${ROOT};shop.Page.render_[j];shop.Page.render_[j];java.util.HashMap.get_[i] 2000`,
  `${ROOT};shop.Page.render_[j];tcp_sendmsg_[k] 3000`,
];
const VIEWS = ["Flame", "Inverted", "Tree", "Table", "Method"];

describe.skipIf(lacks("chromium", executablePath))("the page", () => {
  beforeAll(() => {
    pageOf("shop", SHOP);
  });

  test("draws frames by weight and kind, with a legend", async () => {
    const page = await open("shop.html");
    const figures = ["5,000 samples, 50.0%", "self 1,000 samples, 10.0%"];
    expect(await pointAt(page, 3, 0.49)).toEqual(["shop.Cart.total", ...figures, "application, compiled"]);
    expect((await pointAt(page, 3, 0.51))[0]).toBe("shop.Page.render");
    expect(await pointAt(page, 4, 0.45)).toEqual([]);
    expect(await colourAt(page, 3, 0.4)).toBe(SWATCHES.compiled.colour);
    const others = [await colourAt(page, 1, 0.9), await colourAt(page, 4, 0.3), await colourAt(page, 4, 0.9)];
    expect(new Set([...others, SWATCHES.compiled.colour]).size).toBe(4);
    expect(await page.locator(".legend").textContent()).toMatch(/Java.*inlined.*kernel.*application/);
  });

  test("zooms on a click, and Back and a copied address restore the view", async () => {
    const page = await open("shop.html");
    await pointAt(page, 3, 0.7);
    await click(page);
    expect((await pointAt(page, 4, 0.39))[0]).toBe("shop.Page.render");
    const copy = await open("shop.html", await page.evaluate(() => location.hash));
    expect((await pointAt(copy, 4, 0.41))[0]).toBe("tcp_sendmsg");
    await page.goBack();
    await expect.poll(async () => (await pointAt(page, 4, 0.38))[0]).toBe("java.util.HashMap.get");
  });

  test("searches, and counts each sample once", async () => {
    const page = await open("shop.html");
    await page.keyboard.press("/");
    await page.keyboard.type("hashmap|render");
    await page.getByText("90.0% matched").waitFor();
    expect(await colourAt(page, 4, 0.3)).toBe(MATCH);
    expect(await colourAt(page, 3, 0.4)).not.toBe(MATCH);
    await page.waitForURL(/search=hashmap%7Crender/);
    await page.getByLabel("Search").fill("(");
    await page.getByText("0.0% matched", { exact: true }).waitFor();
  });

  test("inverts and folds", async () => {
    const page = await open("shop.html");
    await show(page, "Inverted");
    expect((await pointAt(page, 1, 0.1, "Inverted graph")).slice(0, 2)).toEqual([
      "java.util.HashMap.get",
      "6,000 samples, 60.0%",
    ]);
    expect((await pointAt(page, 2, 0.5, "Inverted graph"))[0]).toBe("shop.Page.render");
    await show(page, "Flame");
    await page.getByRole("button", { name: "Fold libraries" }).click();
    await page.getByRole("button", { name: "Fold recursion" }).click();
    expect((await pointAt(page, 2, 0.6))[0]).toBe("shop.Page.render");
    expect((await pointAt(page, 3, 0.6))[0]).toBe("java.util.HashMap.get");
  });

  test("leads from the table to a method's callers and callees", async () => {
    const page = await open("shop.html", "#view=table");
    expect((await rows(page, "Methods"))[0]).toEqual(["60.0%", "6,000", "60.0%", "6,000", "java.util.HashMap.get"]);
    await page.getByRole("button", { name: "Total", exact: true }).click();
    expect((await rows(page, "Methods"))[0][2]).toBe("100%");
    await page.getByRole("table").getByTitle("shop.Page.render").click();
    expect((await pointAt(page, 1, 0.5, "Callers"))[0]).toBe("org.apache.Valve.invoke");
    expect((await pointAt(page, 1, 0.9, "Callees")).slice(0, 2)).toEqual(["tcp_sendmsg", "3,000 samples, 30.0%"]);
  });

  test("opens a finding's evidence", async () => {
    jlume("convert", "shop.txt", "-e", "cpu", "-o", "cpu.html");
    const page = await open("cpu.html");
    const finding = page.getByLabel("Findings").getByRole("button").first();
    const culprit = await finding.locator("b").textContent();
    expect(culprit).toMatch(/^shop\./);
    await finding.click();
    expect(await page.locator("main h2 .name").textContent()).toBe(culprit);
  });

  test("works by keyboard alone", async () => {
    const page = await open("shop.html");
    const press = async (keys: string) => {
      for (const key of keys.split(" ")) await page.keyboard.press(key);
    };
    await press("ArrowDown ArrowDown ArrowDown ArrowDown ArrowRight");
    expect((await tooltip(page))[0]).toBe("shop.Page.render");
    await press("Enter");
    expect(await page.locator("footer .name").textContent()).toBe("shop.Page.render");
    await press("Escape 3");
    expect(await rows(page, "Call tree")).toHaveLength(8);
    await press("ArrowDown ArrowDown ArrowDown ArrowLeft");
    expect(await rows(page, "Call tree")).toHaveLength(7);
    await press("m");
    expect(await page.locator("main h2 .name").textContent()).toBe("shop.Cart.total");
    await press("t ?");
    await page.getByRole("dialog").waitFor();
    expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(20, 23, 28)");
  });

  test.each([LAPTOP, PHONE])("shows names that look like markup as text, at width $width", async (viewport) => {
    const markup = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "<!--", "@PROFILE@"];
    const names = [...markup, "__proto__", `"'&\`\\$&`, "日本語😀", "x".repeat(100_000), "a\u202eb\u001b"];
    const page = await open(
      pageOf(
        "odd",
        names.map((name) => `${markup[1]};${name} 1`),
      ),
      "",
      viewport,
    );
    expect((await pointAt(page, 1, 0.5))[0]).toBe(markup[1]);
    for (const view of VIEWS) {
      await show(page, view);
      expect(await overflows(page), view).toBe(false);
    }
    await show(page, "Table");
    const shown = (await rows(page, "Methods")).map((row) => row[4]);
    expect(shown.sort()).toEqual([...names.slice(0, -1), "a\\u{202e}b\\u{1b}"].sort());
    expect(await page.locator("img").count()).toBe(0);
  });

  test("scrolls to the end of a stack of 5,000 frames in every view", async () => {
    const stack = Array.from({ length: 5000 }, (_, depth) => `a.Deep.f${depth}`).join(";");
    const page = await open(pageOf("deep", [`${stack} 1`]));
    const lastFrame = async (graph: string, direction: number) => {
      const canvas = page.getByLabel(graph, { exact: true });
      await canvas.evaluate((element, top) => element.closest(".flame")?.scrollTo(0, top), direction * 1e6);
      const height = (await canvas.boundingBox())?.height ?? 0;
      return (await pointAt(page, height / 18 - 1, 0.5, graph))[0];
    };
    await expect.poll(() => lastFrame("Flame graph", 1)).toBe("a.Deep.f4999");
    await click(page);
    const zoomed = await open("deep.html", await page.evaluate(() => location.hash));
    expect(await zoomed.locator("footer .name").textContent()).toBe("a.Deep.f4999");
    await expect.poll(() => zoomed.locator(".flame").evaluate((box) => box.scrollTop)).toBeGreaterThan(80_000);
    await show(page, "Inverted");
    await expect.poll(() => lastFrame("Inverted graph", 1)).toBe("a.Deep.f0");
    await show(page, "Method");
    await expect.poll(() => lastFrame("Callers", -1)).toBe("a.Deep.f0");
    await show(page, "Tree");
    await page.getByRole("table").press("End");
    await expect.poll(async () => (await rows(page, "Call tree")).at(-1)?.[4]).toBe("a.Deep.f4999");
    await show(page, "Table");
    expect((await rows(page, "Methods"))[0][4]).toBe("a.Deep.f4999");
  });

  test("says so in every view when the profile is empty", async () => {
    jlume("convert", "shop.txt", "--include", "nothing", "-o", "empty.html");
    const page = await open("empty.html");
    for (const view of VIEWS) {
      await show(page, view);
      expect(await page.locator("main").textContent()).toBe("This event has no samples.");
    }
  });

  test("says so when its data is damaged", async () => {
    const whole = readFileSync(join(folder, "shop.html"), "utf8");
    writeFileSync(join(folder, "cut.html"), whole.replace(/(id="profile"[^>]*>[^<]{40})[^<]*/, "$1"));
    expect(await (await open("cut.html")).locator("#app").textContent()).toContain("cannot be shown");
  });

  test.each([LAPTOP, PHONE])("colours only real changes in a diff, at width $width", async (viewport) => {
    pageOf("later", [...SHOP, `${ROOT};shop.Cart.total_[j] 9`, `${ROOT};shop.Tax.rate_[j] 2000`]);
    jlume("diff", "shop.txt", "later.txt", "-o", "diff.html");
    const page = await open("diff.html", "", viewport);
    expect((await pointAt(page, 2, 0.95)).slice(0, 2)).toEqual(["shop.Tax.rate", "0.0% → 20.0%: +20.0%"]);
    expect((await pointAt(page, 2, 0.1))[1]).toBe("50.0% → 50.1%: +0.1%, within noise");
    expect(await colourAt(page, 2, 0.3)).toBe(await colourAt(page, 2, 0.8));
    expect(await colourAt(page, 2, 0.3)).not.toBe(await colourAt(page, 2, 0.98));
    await show(page, "Widths before");
    expect((await pointAt(page, 2, 0.95))[0]).toBe("shop.Page.render");
    await show(page, "Changes");
    expect((await rows(page, "Changes"))[0]).toEqual(expect.arrayContaining(["+20.0%", "shop.Tax.rate"]));
    expect(await overflows(page)).toBe(false);
  });
});
