// Keeps the controls, the text and the results in step. The text is the one source of truth.

import { onEdit, showActions, showControls } from "./controls.js";
import { fill, find } from "./dom.js";
import { setText, showProblems, text } from "./editor.js";
import { goToEnd } from "./player.js";
import * as run from "./run.js";
import { call, messageOf } from "./server.js";

/** @typedef {import("./controls.js").Edit} Edit */

/** Under this name the text outlives a reload of the page. */
const DRAFT = "scenario";

/** @type {Edit[]} Each is made to the text that the one before it left. */
let edits = [];
let isReading = false;
let isOutdated = false;

/**
 * @param {{problems: import("./editor.js").Problem[], scenario?: any}} reading
 */
function show({ problems, scenario }) {
  showProblems(problems);
  find("#arithmetic", HTMLElement).classList.toggle("stale", !scenario);
  if (!scenario) return;
  find("#title", HTMLElement).textContent = scenario.title;
  find("#description", HTMLElement).textContent = scenario.description;
  fill("#arithmetic", scenario.arithmetic);
  if (isOutdated) return;
  showControls(scenario.controls);
  showActions(scenario.actions);
  run.start(text.value);
}

/** One request at a time, until the server has read the text as it stands. */
async function read() {
  run.cancel();
  isOutdated = true;
  if (isReading) return;
  isReading = true;
  while (isOutdated) {
    const [sent, edit] = [text.value, edits.shift()];
    const reading = await call("/api/read", { text: sent, edit }).catch((error) => ({
      text: sent,
      problems: [{ message: messageOf(error) }],
    }));
    // What was typed meanwhile wins, and is read next.
    if (text.value !== sent) continue;
    setText(reading.text);
    isOutdated = edits.length > 0;
    show(reading);
  }
  isReading = false;
  sessionStorage.setItem(DRAFT, text.value);
}

/** @param {string} scenario */
export function load(scenario) {
  edits = [];
  setText(scenario);
  text.scrollTop = 0;
  goToEnd();
  read();
}

/** @param {string} first The scenario to start with, unless this tab has a draft. */
export function resume(first) {
  const [entry] = performance.getEntriesByType("navigation");
  const isReturn = entry instanceof PerformanceNavigationTiming && entry.type !== "navigate";
  load((isReturn && sessionStorage.getItem(DRAFT)) || first);
}

text.addEventListener("input", read);
onEdit((edit) => {
  // Of a slider's positions, only the last matters.
  const pathOf = (/** @type {Edit} */ one) => ("set" in one ? JSON.stringify(one.set.path) : one);
  edits = [...edits.filter((waiting) => pathOf(waiting) !== pathOf(edit)), edit];
  read();
});
