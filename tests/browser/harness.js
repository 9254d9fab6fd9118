// The program under test and a browser, for every test file. `./run` says where both are.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { chromium } from "playwright-core";

/** @param {string} name */
function setting(name) {
  return process.env[name] ?? assert.fail(`${name} is not set; use tests/browser/run`);
}

export const program = setting("SKEWSIM");
/** A folder for the test file's own use, in which the program runs. */
export const folder = mkdtempSync(join(tmpdir(), "skewsim-"));

const browser = await chromium.launch({ executablePath: setting("CHROMIUM") });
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
 * Opens a page. `problems` gathers its errors, and its requests to anywhere but its own server.
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function open(url, options) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 }, ...options });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  const own = url.startsWith("file:") ? url : `${new URL(url).origin}/`;
  await page.route(
    (requested) => !requested.href.startsWith(own),
    (route) => {
      problems.push(`requested ${route.request().url()}`);
      return route.abort();
    },
  );
  await page.goto(url);
  return { page, problems };
}
