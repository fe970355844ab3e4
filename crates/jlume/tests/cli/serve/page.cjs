// Uses the server's page as a person would. Usage: node page.cjs URL TOKEN
const assert = require("node:assert");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function use(page, url, token) {
  const errors = [];
  page.on("pageerror", (error) => errors.push(error));
  page.setDefaultTimeout(90_000);
  const press = async (place, name) => {
    // Just after a scroll, Chromium may still send a click to the frame that was there before.
    await page.locator(place).getByRole("button", { name, exact: true }).press("Enter");
    await page.waitForFunction(() => !document.getElementById("status").textContent.endsWith("…"));
    return page.textContent("#status");
  };
  const shows = (text) => page.frameLocator("#viewer").getByText(text).first().waitFor();

  await page.goto(url);
  await page.fill("#token", "wrong");
  assert.equal(await press("#login", "Open"), "That is not the token.");
  await page.fill("#token", token);
  assert.equal(await press("#login", "Open"), "");
  await page.getByLabel("Seconds").fill("1");
  assert.equal(await press("#targets", "Record"), "");
  for (const [place, name] of [["#targets", "Profile"], ["#recordings", "Open"], ["#services", "Open"]]) {
    assert.equal(await press("#targets", "Threads"), "");
    await shows("Till.main(");
    if (place === "#recordings") assert.equal(await press(place, "Stop"), "");
    assert.equal(await press(place, name), "");
    await page.frameLocator("#viewer").locator("canvas:visible").first().waitFor();
    await page.frameLocator("#viewer").getByRole("tab", { name: "Table" }).press("Enter");
    await shows("Till.price");
  }
  assert.deepEqual(errors, []);
}

chromium.launch({ executablePath: execSync("command -v chromium").toString().trim() }).then(async (browser) => {
  await use(await browser.newPage(), ...process.argv.slice(2)).finally(() => browser.close());
});
