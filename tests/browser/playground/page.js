// The playground under test, as the static page or from `skewsim serve`, and ways to work it.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { LAPTOP, folder, open, program, setting, shows, until } from "../harness.js";
import { serve } from "../serve.js";

/** @typedef {import("puppeteer-core").Page} Page */

// Partition 2 takes 50/s and handles 30/s, so 20/s × 120 s = 2,400 wait at the end. Keyed by order,
// each of the 6 partitions takes 17/s.
export const HOT = `# A comment that must survive.
title = "A hot <b>key</b>"
duration = "2m"
topics.orders.partitions = 6
network = false
[producers.shop]
rate = "100/s"
arrivals = "steady"
key = "tenant_id" # so must this one
tenants.shares.acme = "50%"
reserve.acme = 2

[groups.billing]
consumers = 6
capacity = "30/s"
`;

export const isStatic = setting("PAGE") !== "serve";
const server = isStatic ? undefined : await serve(program);
after(() => server?.stop());
export const url = server?.url ?? pathToFileURL(setting("PAGE")).href;

/**
 * @param {string} scenario
 * @param {string} [base]
 */
export const linkTo = (scenario, base = url) => `${base}#${new URLSearchParams({ scenario })}`;

/** @param {Page} page */
export const finishes = (page) => shows(page, "#run:not(.stale) .verdict", /./);

/**
 * A test in a fresh tab whose run of `HOT` is done, and which logs no error.
 * @param {string} name
 * @param {(page: Page) => Promise<void>} steps
 * @param {import("puppeteer-core").Viewport} [viewport]
 */
export function onPage(name, steps, viewport = LAPTOP) {
  test(name, async (context) => {
    const { page, problems } = await open(linkTo(HOT), viewport);
    context.after(() => page.close());
    await shows(page, "#verdict", "Lag on partition 2");
    await steps(page);
    assert.deepEqual(problems, []);
  });
}

/**
 * Waits until the page has started again after `start` has reloaded it. Puppeteer's own wait is not
 * enough: in Firefox it ends as soon as the old page rewrites its address.
 * @param {Page} page
 * @param {() => Promise<unknown>} [start]
 */
export async function reload(page, start = () => page.reload()) {
  await page.evaluate(() => document.body.classList.add("old"));
  await start();
  const isNew = () => Boolean(document.querySelector("body:not(.old, [inert])"));
  // A question that arrives between the two pages fails.
  await until(() => page.evaluate(isNew).catch(() => false), Boolean);
}

/**
 * @param {Page} page
 * @param {string} selector
 */
export const valueOf = (page, selector) => page.$eval(selector, (entry) => ("value" in entry ? String(entry.value) : ""));

/**
 * Waits until the scenario's text is this one.
 * @param {Page} page
 * @param {string} expected
 */
export const hasText = (page, expected) => until(() => valueOf(page, "#text"), (text) => text === expected);

/**
 * The selector of the control for a key, such as `consumers`.
 * @param {string} key
 */
export const control = (key) => `#controls [id$='"${key}"]']`;

/**
 * Types over what a field holds.
 * @param {Page} page
 * @param {string} selector
 * @param {string} text
 */
export async function type(page, selector, text) {
  await page.focus(selector);
  await page.$eval(selector, (entry) => /** @type {HTMLInputElement} */ (entry).select());
  await page.keyboard.type(text);
}

/**
 * Pastes over the scenario's text.
 * @param {Page} page
 * @param {string} text
 */
export async function paste(page, text) {
  await type(page, "#text", "");
  await page.evaluate((text) => document.execCommand("insertText", false, text), text);
}

/**
 * @param {Page} page
 * @param {number} percent Of the run.
 */
export function goToTime(page, percent) {
  return page.$eval(
    "#player input",
    (slider, percent) => Object.assign(slider, { value: percent }).dispatchEvent(new Event("input")),
    percent,
  );
}

/**
 * @param {Page} page
 * @param {string} words In the description of a partition in the picture.
 */
export function hasPartition(page, words) {
  const descriptions = () => page.$$eval(".partition", (all) => all.map((row) => row.ariaLabel ?? ""));
  return until(descriptions, (all) => all.some((one) => one.includes(words)));
}

/**
 * @param {Page} page
 * @param {string} input Its id.
 * @param {string} name
 * @param {string | Buffer} content
 */
export async function upload(page, input, name, content) {
  writeFileSync(join(folder, name), content);
  await (await page.$(`input#${input}`))?.uploadFile(join(folder, name));
}
