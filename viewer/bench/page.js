// Times a page in Chromium, and prints a Markdown table. The page must be of javac: node bench/page.js FILE.html
import { pathToFileURL } from "node:url";
import { launch } from "../test/chromium.js";

/** Runs in the page, before its own script. */
function instrument() {
  const turn = () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = resolve;
      port2.postMessage(0);
    });
  // Reading a pixel makes the browser carry out the drawing that it has only queued.
  const rasterise = () => {
    for (const canvas of document.querySelectorAll("canvas")) canvas.getContext("2d").getImageData(0, 0, 1, 1);
  };
  window.opened = new Promise((resolve, reject) => {
    const observer = new MutationObserver(async () => {
      if (document.querySelector(".empty")) reject(new Error(document.querySelector(".empty").textContent));
      if (!document.querySelector("main canvas")) return;
      observer.disconnect();
      await turn();
      rasterise();
      resolve(performance.now());
    });
    observer.observe(document, { childList: true, subtree: true });
  });
  window.timeNext = (type) => {
    window.timed = new Promise((resolve) => {
      const listener = async () => {
        const start = performance.now();
        await turn();
        rasterise();
        resolve(performance.now() - start);
      };
      addEventListener(type, listener, { capture: true, once: true });
    });
  };
}

const browser = await launch();
const times = new Map();
const note = (what, time) => times.set(what, [...(times.get(what) ?? []), time]);

async function open() {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
  await page.addInitScript(instrument);
  await page.goto(pathToFileURL(process.argv[2]).href);
  note("Open and draw", await page.evaluate(() => window.opened));
  return page;
}

for (let run = 0; run < 2; run++) await (await open()).close();
const page = await open();

/** Times what follows the next event of this type, and fails if the address shows no effect. */
async function time(what, type, act) {
  await page.waitForTimeout(150);
  const before = page.url();
  await page.evaluate((type) => window.timeNext(type), type);
  await act();
  note(what, await page.evaluate(() => window.timed));
  await page.waitForURL((url) => url.href !== before, { timeout: 5000 });
}

async function zooms(what) {
  const { x, y, width } = await page.locator("main canvas").boundingBox();
  for (let step = 0, done = 0; step < 200 && done < 6; step++) {
    await page.mouse.move(x + width * ((step * 0.381 + 0.2) % 1), y + 18 * (2 + ((step * 5) % 19)) + 9);
    if (!(await page.getByRole("tooltip").isVisible())) continue;
    await time(what, "click", () => page.mouse.down().then(() => page.mouse.up()));
    await time(what, "keydown", () => page.keyboard.press("Escape"));
    done++;
  }
}

async function ranges(what) {
  const { x, y, width } = await page.getByLabel("Timeline").boundingBox();
  for (let step = 0; step < 5; step++) {
    await page.mouse.move(x + width * 0.06 * (step + 1), y + 20);
    await page.mouse.down();
    await time(what, "pointermove", () => page.mouse.move(x + width * (1 - 0.09 * step) - 9, y + 20));
    await page.mouse.up();
  }
  await page.keyboard.press("Escape");
}

await zooms("Zoom in or out");
for (const query of ["a", "Attr", "java.util", "visit.*Def", "HashMap.get|Types", "::", ""]) {
  await time("Search", "input", () => page.getByLabel("Search").fill(query));
}
await ranges("Select a range");
await time("Invert", "keydown", () => page.keyboard.press("i"));
await zooms("Zoom, inverted");
await ranges("Select a range, inverted");
await browser.close();

console.log("| Action | Median | Slowest | Times |\n|---|--:|--:|--:|");
for (const [what, list] of times) {
  list.sort((a, b) => a - b);
  console.log(`| ${what} | ${list[list.length >> 1].toFixed(1)} ms | ${list.at(-1).toFixed(1)} ms | ${list.length} |`);
}
