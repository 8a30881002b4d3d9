// Uses the page in Chromium as a person would, against a real game. The tests share one game and run in order.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chromium } from "playwright-core";
import { startKin } from "./game.js";

const SOURCE = readFileSync(new URL("harbour.lua", import.meta.url), "utf8");
const folder = mkdtempSync(join(tmpdir(), "kin-page-"));
const [script, save] = [join(folder, "harbour.lua"), join(folder, "harbour.kin")];
const faults = [];
let game, browser, page, panel, view;

function writeScript(text) {
  writeFileSync(`${script}.new`, text);
  renameSync(`${script}.new`, script);
}

const startGame = (...more) => startKin("run", script, "--inspect", "--watch", "--save", save, ...more);
const see = (where, text) => where.getByText(text).first().waitFor();
const button = (where, name) => where.getByRole("button", { name, exact: true });
const tab = (name) => page.getByRole("navigation").getByRole("link", { name }).click();
const region = (name) => panel.getByRole("region", { name, exact: true });

/** Evaluates Lua in the game, past the page, until it gives the expected text. */
async function expectInGame(code, expected) {
  let text;
  for (const deadline = Date.now() + 10_000; text !== expected && Date.now() < deadline;) {
    const answer = await fetch(`${game.url}api/eval`, { method: "POST", body: JSON.stringify({ code }) });
    text = (await answer.json()).results[0]?.text;
  }
  assert.equal(text, expected, code);
}

async function enter(box, text) {
  await box.fill(text);
  await box.press("Enter");
}

const pick = (text) => enter(page.getByRole("dialog").getByRole("textbox"), text);

before(async () => {
  writeScript(SOURCE);
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  [game, browser] = await Promise.all([startGame(), chromium.launch({ executablePath, args: ["--disable-gpu"] })]);
  page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.setDefaultTimeout(15_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  // The page's security policy reports any attempt to fetch from elsewhere.
  page.on("console", (message) => message.text().includes("Security Policy") && faults.push(message.text()));
  [panel, view] = [page.getByRole("complementary"), page.getByRole("main")];
  await page.goto(game.url);
});

after(async () => {
  await Promise.all([browser?.close(), game?.stop()]);
  rmSync(folder, { recursive: true });
});

test("finds an entity by keyboard, follows its values, and has an address for it", async () => {
  await see(view, "Alder House");
  await page.keyboard.press("/");
  await page.keyboard.insertText("cleo b");
  await view.getByText("Alder House").waitFor({ state: "detached" });
  await page.keyboard.press("Enter");
  const box = panel.getByLabel("Position x");
  const first = await box.inputValue();
  await page.waitForFunction(([element, old]) => element.value !== old, [await box.elementHandle(), first]);
  const diary = panel.getByLabel("Diary value");
  await diary.focus();
  await diary.blur();
  await expectInGame("rawset(world:get(world:find 'Cleo Birch', Diary), 'born', 1802).born", "1802");
  await page.waitForFunction((element) => element.value.includes("1802"), await diary.elementHandle());
  await page.reload();
  await panel.getByRole("heading", { name: "Cleo Birch" }).waitFor();
  assert.equal(await view.getByLabel("Search").inputValue(), "cleo b");
  await see(region("Linked by Likes"), "value");
});

test("edits values, types and links, and shows a refusal", async () => {
  await page.keyboard.press("p");
  await see(page.getByRole("banner"), "paused");
  await enter(panel.getByLabel("Name text"), '<img src=x> "Cleo"');
  await panel.getByRole("heading", { name: '<img src=x> "Cleo"' }).waitFor();
  const cleo = `world:find '<img src=x> "Cleo"'`;
  await enter(panel.getByLabel("Diary value"), "unquoted");
  await see(page.getByRole("alert"), "'unquoted' is not defined");
  await panel.getByLabel("Mind state").selectOption("fleeing");
  await expectInGame(`world:get(${cleo}, Mind.state)`, '"fleeing"');
  await enter(region("Likes").getByRole("textbox").first(), "1 / 4");
  await expectInGame(`world:edge(${cleo}, Likes, world:targets(${cleo}, Likes)[1]).value`, "0.25");

  await button(panel, "Add a type").click();
  await pick("hung");
  await expectInGame(`world:has(${cleo}, Hungry)`, "true");
  await button(panel, "Add to Contents").click();
  await pick("The bay");
  await see(page.getByRole("alert"), /Refused: .*max/);
  await button(panel, "Unlink Birch House").click();
  await expectInGame(`world:has(${cleo}, LivesIn)`, "false");

  await button(view, "Spawn").click();
  await pick("settler");
  await panel.getByRole("heading", { name: "Settler" }).waitFor();
  await button(panel, "Destroy").click();
  await button(panel, "Really destroy").click();
  await see(panel, "not alive");
  await expectInGame("world:query(Settler):count()", "60");
});

test("walks a tree and the graph, which stays small around 10,000 links", async () => {
  await view.getByLabel("Tree").selectOption("Parent");
  await view.getByRole("treeitem", { name: "Ada Alder" }).click();
  await page.keyboard.press("ArrowRight");
  await view.getByRole("treeitem", { name: "Bram Alder", level: 2 }).click();
  await tab("Graph");
  await view.getByRole("button", { name: "Alder House" }).click();
  await panel.getByRole("heading", { name: "Alder House" }).waitFor();
  await page.keyboard.press("g");
  await pick("bay");
  await view.getByRole("button", { name: "9,988 more" }).waitFor();
  assert.equal(await view.locator(".node").count(), 14);
  await page.keyboard.press("/");
  const drawing = view.locator(".graph > g");
  const fitted = await drawing.getAttribute("transform");
  await page.keyboard.press("+");
  assert.notEqual(await drawing.getAttribute("transform"), fitted);
  await button(view, "LivesIn").click();
  await view.getByRole("button", { name: "9,988 more" }).waitFor({ state: "detached" });
});

test("runs queries and Lua, with completion, history and the lines of errors", async () => {
  await tab("Query");
  const terms = view.getByRole("textbox", { name: "Query" });
  await terms.fill("$x, edge(Likes, $x), Hun");
  await view.getByRole("option", { name: "Hungry" }).waitFor();
  await terms.press("Tab");
  await terms.press("Enter");
  await see(view, "48 rows");
  await see(view.getByLabel("Plan"), "Likes");
  await enter(terms, "Mind,\nMnd");
  await see(view.locator(".marked"), "did you mean 'Mind'");

  await tab("Lua");
  const code = view.getByRole("textbox", { name: "Lua" });
  await enter(code, "print(world:label(e) .. '\\0')\nerror 'oh no'");
  await see(view, "The bay\\x00");
  await see(view.locator(".marked"), "error 'oh no'");
  await code.press("ArrowUp");
  assert.match(await code.inputValue(), /^print/);
});

test("shows systems with their reasons, turns one off, steps, rewinds and compares", async () => {
  await tab("Systems");
  await button(view, "chronicle").click();
  await see(view.locator(".marked"), "string.format");
  await see(view.locator(".marked .remark"), /\w/);
  await panel.getByRole("row", { name: /Position 10,060 .*KiB/ }).waitFor();
  await view.getByLabel("Run move").click();
  await expectInGame("world:stats().systems.move.enabled", "false");
  await button(page, "Step a system").click();
  await see(page.getByRole("banner"), "before forget");

  await tab("Time");
  await button(view, "Record").click();
  await see(view, "1 snapshot");
  await expectInGame("world:destroy(world:find 'Ulla Cedar')", "true");
  await button(page, "Step a frame").click();
  await view
    .getByRole("row", { name: /destroyed/ })
    .first()
    .waitFor();
  await button(view, "Back a snapshot").click();
  await expectInGame("world:find 'Ulla Cedar' ~= nil", "true");
  await button(view, "Stop recording").click();
});

test("reports a failed reload, and keeps its place across reloads and a restart", async () => {
  await tab("Log");
  writeScript(`${SOURCE} oops`);
  await see(page.getByRole("alert"), /harbour\.lua:\d+/);
  writeScript(SOURCE.replace('{ text = "string" }', '{ text = "string", motto = "string" }'));
  await see(view, "reloaded");
  await panel.getByLabel("Name motto").waitFor();

  await game.stop();
  await see(page.getByRole("alert"), "stopped answering");
  game = await startGame("--port", new URL(game.url).port);
  await see(page.getByRole("banner"), "running");
  await panel.getByRole("heading", { name: "The bay" }).waitFor();
});

test("does not repeat a query that makes frames late, and keeps its controls in a narrow window", async () => {
  await page.setViewportSize({ width: 420, height: 720 });
  const { x, width } = await button(page, "Keys").boundingBox();
  assert.ok(x + width <= 420);
  await tab("Query");
  const neighbours = "target(LivesIn, $h), on($a, target(LivesIn, $h)), any(on($a, is(this), Hungry), on($a, Mind))";
  await enter(view.getByRole("textbox", { name: "Query" }), neighbours);
  await see(view, "not live");
  await tab("Log");
});

test("shows a saved world, with nothing to edit", async () => {
  await game.stop();
  game = await startKin("inspect", save, "--web", "--port", new URL(game.url).port);
  await see(page.getByRole("banner"), "read-only");
  await see(region("Linked by LivesIn"), "10,000");
  await panel.getByRole("textbox").first().waitFor({ state: "detached" });
  assert.equal(await button(panel, "Destroy").count(), 0);
});

test("has raised no error, and has fetched nothing from elsewhere", () => {
  assert.deepEqual(faults, []);
});
