// Takes the README's picture of the playground: `node picture.js PROGRAM FILE`.

import { chromium } from "playwright-core";

import { serve } from "./serve.js";

const [program = "", path] = process.argv.slice(2);
const server = await serve(program);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
try {
  const page = await browser.newPage({ viewport: { width: 1440, height: 1010 } });
  page.setDefaultTimeout(120_000);
  await page.goto(server.url);
  await page.locator("#pin:enabled").waitFor();
  await page.locator("#clock", { hasText: "5:00" }).waitFor();
  await page.screenshot({ path });
} finally {
  await browser.close();
  server.stop();
}
