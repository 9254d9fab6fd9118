// Lessons and drills.

import assert from "node:assert/strict";

import { PHONE, overflowing, press, shows, texts } from "../harness.js";
import { HOT, hasText, onPage, reload, type, valueOf } from "./page.js";

onPage("a lesson is predicted, turned and explained, and leaves the scenario alone", async (page) => {
  await press(page, "Start with the lessons.");
  await shows(page, "#lesson-verdict", "never drains");
  assert.ok(await page.$("#knob:disabled"));
  await press(page, "It grows half as fast.");
  await press(page, "12", "#values label");
  await shows(page, "#mark", "The run says otherwise. It grows just as fast.");
  await shows(page, "#lessons .idle", "6 more are idle");
  assert.deepEqual(await overflowing(page), []);

  await press(page, "Next lesson");
  await press(page, "only a little more slowly");
  await reload(page);
  await shows(page, "#lesson-title", "2. More partitions");
  await press(page, "24", "#values label");
  await shows(page, "#mark", "You were right.");

  await press(page, "Open it in the playground");
  await shows(page, "#title", "More partitions");
  await press(page, "Undo");
  await hasText(page, HOT);
}, PHONE);

onPage("an incident is drilled to its end, across a reload", async (page) => {
  await press(page, "Drills");
  await page.select("[name=kind]", "rebalance loop");
  await type(page, "#new-drill input", "8\n");
  await shows(page, "#steps", "Alert at");
  assert.deepEqual(await texts(page, "#steps td"), []);
  await press(page, "the group's log");
  await press(page, "rebalance loop");
  await press(page, "Name the cause");
  await shows(page, "#steps", "Right: rebalance loop.");

  // Nothing is finished, so lag grows as fast as records arrive: 30/s for 50 minutes is 90,000.
  // Those then drain in 90,000 ÷ (120/s − 30/s) = 1,000 s.
  await type(page, "[name=slope]", "30 msg/s\n60 000\n5");
  await reload(page);
  await shows(page, "#steps td", "overran max.poll.interval.ms");
  assert.equal(await valueOf(page, "[name=backlog]"), "60 000");
  await type(page, "[name=drain]", "51\n");
  await shows(page, "#steps output", "Type it like 51 min");
  await type(page, "[name=drain]", "16m40\n");
  for (const mark of [/slope.*right/, /backlog.*too low/, /drain.*right/]) await shows(page, "#steps tr", mark);

  await press(page, "a larger database");
  await press(page, "max.poll.records");
  await press(page, "Simulate the remedies");
  await shows(page, "#steps li", "Fails. With a larger database: slope unchanged at");
  await shows(page, "#steps li", "Works. With max.poll.records = 100");

  await press(page, "Open it in the playground");
  await shows(page, "#verdict", "all 3 checks pass");
  await press(page, "Undo");
  await hasText(page, HOT);
});

onPage("a design is graded, and can be tried again", async (page) => {
  await page.evaluate(() => (location.hash = "drill=58&kind=design"));
  await shows(page, "#steps li", "The budget is 5 consumers");
  await press(page, "payment", "#steps label");
  await type(page, "[name=partitions]", "5\n5\n");
  // After the crash, one consumer has two partitions of 60/s, and handles 100/s.
  await shows(page, "#steps .verdict", "Your design fails on the crash.");
  assert.deepEqual(await overflowing(page), []);
  await type(page, "fieldset:enabled [name=partitions]", "20");
  await press(page, "Simulate the design");
  await shows(page, "#steps .verdict", "Your design meets every requirement.");
}, PHONE);

onPage("on a phone, no lesson's picture moves the choices when it comes", async (page) => {
  await press(page, "Start with the lessons.");
  const height = () => page.$eval("#lesson-run", (part) => part.clientHeight);
  const reserved = await height();
  for (let number = 1; number <= 8; number++) {
    await press(page, String(number), "#path button");
    await shows(page, "#lesson-title", `${number}. `);
    await shows(page, "#lesson-run:not(.stale) .clock", /./);
    assert.equal(await height(), reserved, `lesson ${number}`);
  }
}, PHONE);
