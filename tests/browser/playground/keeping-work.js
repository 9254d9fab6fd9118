// The page never loses or changes what a user has done.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";

import { PHONE, download, open, press, program, shows, skewsim, texts, until } from "../harness.js";
import { serve } from "../serve.js";
import { HOT, control, finishes, goToTime, hasPartition, hasText, isStatic } from "./page.js";
import { linkTo, onPage, paste, reload, type, upload, url, valueOf } from "./page.js";

/** @typedef {import("puppeteer-core").Page} Page */

/**
 * Drags a slider with a finger, from one share of its length to another.
 * @param {Page} page
 * @param {string} selector
 * @param {number} from
 * @param {number} to
 */
async function drag(page, selector, from, to) {
  const box = await page.$eval(selector, (slider) => {
    slider.scrollIntoView({ block: "center" });
    return slider.getBoundingClientRect().toJSON();
  });
  /** @type {(share: number) => [number, number]} The knob is about 16 px wide. */
  const at = (share) => [Math.round(box.left + 8 + share * (box.width - 16)), Math.round(box.top + box.height / 2)];
  const finger = await page.touchscreen.touchStart(...at(from));
  for (const part of [0.25, 0.5, 0.75, 1]) await finger.move(...at(from + part * (to - from)));
  await finger.end();
}

onPage("Undo goes back through typing, controls, loads and a reload", async (page) => {
  const typed = `${HOT}# mine`;
  const [turned, opened] = [typed.replace("consumers = 6", "consumers = 3"), HOT.replace("30/s", "90/s")];
  await page.focus("#text");
  await page.$eval("textarea", (text) => text.setSelectionRange(text.value.length, text.value.length));
  await page.keyboard.type("# mine");
  await type(page, control("consumers"), "3\n");
  await hasText(page, turned);
  await page.select("#examples", "crash");
  await hasText(page, skewsim("example", "crash"));
  await upload(page, "file", "other.toml", opened);
  await hasText(page, opened);

  await reload(page);
  await hasText(page, opened);
  for (const earlier of [skewsim("example", "crash"), turned]) {
    await press(page, "Undo");
    await hasText(page, earlier);
  }
  await page.focus("#text");
  await page.keyboard.down("Control");
  await page.keyboard.press("z");
  await page.keyboard.up("Control");
  await hasText(page, typed);
  await until(() => valueOf(page, control("consumers")), (value) => value === "6");
  await press(page, "Redo");
  await hasText(page, turned);
});

onPage("a reload before the address has caught up does not open the link again", async (page) => {
  const editAndReload = (/** @type {string} */ link) => {
    const text = /** @type {HTMLTextAreaElement} */ (document.querySelector("#text"));
    const edit = () => Object.assign(text, { value: "# mine" }).dispatchEvent(new Event("input")) && location.reload();
    addEventListener("hashchange", () => setTimeout(edit));
    location.href = link;
  };
  await reload(page, () => page.evaluate(editAndReload, linkTo(`${HOT}# theirs`)));
  assert.equal(await valueOf(page, "#text"), "# mine");
});

onPage("a salt that is turned off and on again is the same salt", async (page) => {
  const salt = 'salt = { buckets = 8, by = "random", tenants = ["acme"] } # why\n';
  const salted = HOT.replace("reserve.acme = 2\n", salt);
  await paste(page, salted);
  await until(() => valueOf(page, control("buckets")), (value) => value === "8");
  // 8 is the fourth of the slider's ten values.
  const slider = `${control("buckets")} + input`;
  await drag(page, slider, 3 / 9, 0);
  await hasText(page, salted.replace("buckets = 8", "buckets = 0"));
  await type(page, control("consumers"), "5\n");
  await drag(page, slider, 0, 3 / 9);
  await hasText(page, salted.replace("consumers = 6", "consumers = 5"));
  await shows(page, "#run:not(.stale) .trace", "ordering violation");
}, PHONE);

onPage("a control that is turned back leaves no trace in the text", async (page) => {
  await page.focus(`${control("workers")} + input`);
  await page.keyboard.press("ArrowRight");
  await hasText(page, `${HOT}workers = 2\n`);
  await page.keyboard.press("ArrowLeft");
  await hasText(page, HOT);
});

onPage("a download has what was just typed", async (page) => {
  await type(page, control("consumers"), "7");
  assert.equal(await download(page, "Download scenario"), HOT.replace("consumers = 6", "consumers = 7"));
  // Safari leaves the focus in the field when a button is tapped.
  await page.$eval("header", (bar) => bar.addEventListener("mousedown", (event) => event.preventDefault()));
  await type(page, control("consumers"), "5");
  assert.match(await download(page, "Download report"), /5 consumers with 1 worker each/);
}, PHONE);

onPage("a value that the scenario cannot take is refused at its control", async (page) => {
  await type(page, control("rate"), "fast");
  await press(page, "Download scenario");
  await shows(page, "#controls .alarm", /^Not changed: .*120k\/s/);
  assert.equal(await valueOf(page, control("rate")), "fast");
  assert.equal(await valueOf(page, "#text"), HOT);
  await type(page, control("rate"), "20/s");
  assert.equal(await download(page, "Download scenario"), HOT.replace("100/s", "20/s"));
  assert.deepEqual(await texts(page, "#controls .alarm"), []);
});

onPage("a file that extends the user's own asks for it, and a link has both", async (page) => {
  await upload(page, "file", "mine.toml", 'extends = "key-skew.toml"\ntitle = "Mine"\n');
  await shows(page, "#open-missing", "Open key-skew.toml");
  await upload(page, "missing-file", "key-skew.toml", HOT.replace("30/s", "90/s"));
  await shows(page, "#verdict", "Every partition keeps up");

  const address = await until(() => page.evaluate(() => location.href), (it) => it.includes("file%3A"));
  const other = (await open(address)).page;
  await shows(other, "#verdict", "Every partition keeps up");
  await shows(other, "#title", "Mine");
  await other.close();
});

onPage("a password stays out of the address", async (page) => {
  await paste(page, `${HOT}config."sasl.password" = "hunter2"\n`);
  await press(page, "Copy link");
  await shows(page, "#notice", "kept out of links");
  assert.equal(await page.evaluate(() => location.hash), "");
  await reload(page);
  await until(() => valueOf(page, "#text"), (text) => text.includes("hunter2"));
});

onPage("an event is added whole or refused at its field, and replaces no other", async (page) => {
  const text = 'extends = "crash"\nremove = ["events", "checks"]\nproducers.checkout.rate = 10\n';
  await upload(page, "file", "child.toml", 'extends = "base.toml"\n');
  await shows(page, "#open-missing", "base.toml");
  await upload(page, "missing-file", "base.toml", `${text}events.crash = { at = "1m", crash.owner_of = 1 }\n`);
  await shows(page, "#title", "A consumer crashes");
  await press(page, "Add a crash");
  await type(page, "#at", "soon\n");
  await shows(page, "#event output", "Not added: Type a time");
  await type(page, "#at", "2:00");
  await type(page, "[name=owner_of]", "99\n");
  await page.waitForSelector("[name=owner_of][aria-invalid]:focus");
  await type(page, "[name=owner_of]", "3\n");
  const added = '[events.crash-2]\nat = "2 min"\ncrash = { owner_of = 3, restart_after = "1m" }\n';
  await hasText(page, `extends = "base.toml"\n\n${added}`);
  await finishes(page);
  assert.equal((await page.$$("#player .event")).length, 2);
});

onPage("each tab has its own scenario and its own pin", async (page) => {
  await press(page, "Pin this run");
  const other = (await open(linkTo(HOT.replace("30/s", "40/s")))).page;
  await finishes(other);
  await press(other, "Pin this run");
  await type(other, control("capacity"), "45/s\n");
  await shows(other, "#comparison tr", /pinned.*\+10\/s/);
  await other.close();

  await page.bringToFront();
  await reload(page);
  await finishes(page);
  await type(page, control("capacity"), "90/s\n");
  await shows(page, "#comparison tr", /current.*no backlog/);
  await shows(page, "#comparison tr", /pinned.*\+20\/s.*never/);
});

test("a tab outlives its server", { skip: isStatic }, async (context) => {
  let server = await serve(program);
  context.after(() => server.stop());
  const { page } = await open(linkTo(HOT, server.url));
  await finishes(page);
  await press(page, "Pin this run");
  await server.stop();

  await goToTime(page, 50);
  await hasPartition(page, "Partition 2: 50/s in, 1,200 waiting");
  const changed = HOT.replace("30/s", "90/s");
  await paste(page, changed);
  await shows(page, "#problems", "still running?");
  assert.equal(await download(page, "Download scenario"), changed);

  server = await serve(program, "--port", new URL(server.url).port);
  await press(page, "Try again");
  await shows(page, "#comparison tr", /pinned.*\+20\/s.*never/);
  await page.close();
});

test("stalled uploads hold up no tab", { skip: isStatic }, async (context) => {
  const { host, hostname, port } = new URL(url);
  const uploads = Array.from({ length: 6 }, () => connect(Number(port), hostname));
  context.after(() => uploads.forEach((socket) => socket.destroy()));
  await Promise.all(uploads.map((socket) => once(socket, "connect")));
  for (const socket of uploads) socket.write(`POST /api HTTP/1.1\r\nHost: ${host}\r\nContent-Length: 5000\r\n\r\n{`);
  const { page } = await open(linkTo(HOT));
  await shows(page, "#verdict", "Lag on partition 2");
  // The server has not got past them by giving them up.
  assert.ok(uploads.every((socket) => socket.bytesRead === 0));
  await page.close();
});
