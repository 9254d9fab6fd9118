// The program under test and a browser, for every test file. `./run` says which they are.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { launch } from "./browser.js";

/** @typedef {import("puppeteer-core").Page} Page */

/** Generous, since it matters only when a test fails. */
const PATIENCE_MS = 30_000;

/** @param {string} name */
export function setting(name) {
  return process.env[name] ?? assert.fail(`${name} is not set; use tests/browser/run`);
}

export const program = setting("SKEWSIM");
/** A folder for the test file's own use, in which the program runs. */
export const folder = mkdtempSync(join(tmpdir(), "skewsim-"));
const downloads = join(folder, "downloads");
mkdirSync(downloads);

export const LAPTOP = { width: 1280, height: 900 };
export const PHONE = { width: 390, height: 800, hasTouch: true };

const browser = await launch(setting("ENGINE"), downloads);
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Runs the program, which must exit with 0, and gives what it printed.
 * @param {...string} args
 */
export function skewsim(...args) {
  const { status, stdout, stderr } = spawnSync(program, args, { cwd: folder, encoding: "utf8" });
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

/**
 * Opens a tab. `problems` gathers its errors, and its requests to anywhere but its own server.
 * @param {string} url
 * @param {import("puppeteer-core").Viewport} [viewport]
 */
export async function open(url, viewport = LAPTOP) {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.setViewport(viewport);
  /** @type {string[]} */
  const problems = [];
  const own = [url.startsWith("file:") ? url.replace(/#.*/, "") : `${new URL(url).origin}/`, "data:", "blob:"];
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => {
    if (!own.some((start) => request.url().startsWith(start))) problems.push(`requested ${request.url()}`);
  });
  await page.goto(url);
  return { page, problems };
}

/**
 * Waits until what `read` gives is accepted, and fails with what it gave last.
 * @template T
 * @param {() => T | Promise<T>} read
 * @param {(value: T) => boolean} accepts
 */
export async function until(read, accepts) {
  for (const end = Date.now() + PATIENCE_MS; ; await sleep(50)) {
    const value = await read();
    if (accepts(value)) return value;
    if (Date.now() > end) assert.fail(`gave up waiting, at ${JSON.stringify(value)}`);
  }
}

/**
 * The text of each element that is not hidden, with single spaces.
 * @param {Page} page
 * @param {string} selector
 */
export function texts(page, selector) {
  return page.$$eval(selector, (all) =>
    all
      .filter((part) => part.checkVisibility())
      .map((part) => (part instanceof HTMLElement ? part.innerText : (part.textContent ?? "")))
      .map((text) => text.replace(/\s+/g, " ").trim()),
  );
}

/**
 * Waits for a text in a part of the page.
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} wanted
 */
export function shows(page, selector, wanted) {
  const fits = (/** @type {string} */ text) => (typeof wanted === "string" ? text.includes(wanted) : wanted.test(text));
  return until(() => texts(page, selector), (all) => all.some(fits));
}

/**
 * Clicks the first visible element with this text, or taps it on a phone.
 * @param {Page} page
 * @param {string} text
 * @param {string} [selector]
 */
export async function press(page, text, selector = "button, summary, label") {
  const all = await shows(page, selector, text);
  const index = all.includes(text) ? all.indexOf(text) : all.findIndex((one) => one.includes(text));
  const target = await page.evaluateHandle(
    (selector, index) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility())[index],
    selector,
    index,
  );
  await target.evaluate((element) => element.scrollIntoView({ block: "center" }));
  await (page.viewport()?.hasTouch ? target.tap() : target.click());
}

/** @type {Record<string, string>} Any other button is named after its file. */
const SAVED_AS = { "Download scenario": "scenario.toml", "Download report": "report.html" };

/**
 * Presses a button, and gives the content of the file that it saves.
 * @param {Page} page
 * @param {string} button
 */
export async function download(page, button) {
  const name = SAVED_AS[button] ?? button;
  const path = join(downloads, name);
  try {
    await press(page, button);
    // Browsers write under other names first, and Firefox keeps the place with an empty file.
    const isWhole = () => Boolean(statSync(path, { throwIfNoEntry: false })?.size);
    await until(() => readdirSync(downloads), (names) => names.join() === name && isWhole());
    return readFileSync(path, "utf8");
  } finally {
    // What one test leaves here would fail the next.
    for (const left of readdirSync(downloads)) rmSync(join(downloads, left), { force: true });
  }
}

/**
 * The parts of a page that are wider than their room.
 * @param {Page} page
 */
export function overflowing(page) {
  return page.$$eval("html, #inputs, #results, .queue, .consumer", (parts) =>
    parts.filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.id || part.className || part.tagName),
  );
}

/**
 * The height on the screen of the smallest letters in any chart.
 * @param {Page} page
 */
export function smallestChartText(page) {
  return page.$$eval("figure text", (all) =>
    Math.min(...all.map((text) => text.getBoundingClientRect().height).filter((height) => height > 0), 99),
  );
}
