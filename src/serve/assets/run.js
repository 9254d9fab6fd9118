// The run under way or last finished, and the pinned one.

import { download, fill, find } from "./dom.js";
import { follow } from "./player.js";
import { call, messageOf, stream } from "./server.js";

/**
 * @typedef {object} Frame
 * @property {undefined} stopped
 * @property {number} run
 * @property {boolean} done
 * @property {number} progress
 * @property {string} status
 * @property {string} verdict
 * @property {string} track
 * @property {string} comparison
 * @property {string} charts
 */

const shown = find("#run", HTMLElement);
const status = find("#status", HTMLElement);
const progress = find("#progress", HTMLProgressElement);
const stopped = find("#stopped", HTMLElement);
const pin = find("#pin", HTMLButtonElement);
const report = find("#save-report", HTMLButtonElement);

let underWay = new AbortController();
let lastText = "";
/** @type {number | undefined} The run on show, once it is done. */
let finished;
/** @type {number | undefined} */
let pinned;

function showButtons() {
  report.disabled = finished === undefined;
  pin.disabled = finished === undefined && pinned === undefined;
  pin.ariaPressed = String(pinned !== undefined);
  pin.textContent = pinned === undefined ? "Pin this run" : "Unpin";
}

/** @param {Frame} frame */
function show(frame) {
  shown.classList.remove("stale");
  status.textContent = frame.status;
  progress.value = frame.progress;
  // The last verdict's room is kept until the next is in, so that the charts do not jump.
  const verdict = find("#verdict", HTMLElement);
  verdict.style.minHeight = frame.done ? "" : `${verdict.offsetHeight}px`;
  for (const part of /** @type {const} */ (["verdict", "track", "comparison", "charts"])) {
    fill(`#${part}`, frame[part]);
  }
  follow(frame.run);
  if (frame.done) finished = frame.run;
}

/** @param {string} reason */
function stop(reason) {
  stopped.hidden = false;
  find("pre", HTMLElement, stopped).textContent = reason;
}

/** Stops any run, and marks what is on show as out of date. */
export function cancel() {
  underWay.abort();
  finished = undefined;
  shown.classList.add("stale");
  progress.hidden = stopped.hidden = true;
  status.textContent = "";
  showButtons();
}

/** @param {string} text A scenario that the server has read. */
export async function start(text) {
  cancel();
  const { signal } = (underWay = new AbortController());
  lastText = text;
  progress.hidden = false;
  progress.value = 0;
  try {
    for await (const frame of stream("/api/run", { text, pinned }, signal)) {
      if (signal.aborted) return;
      if (frame.stopped) throw new Error(frame.stopped);
      show(frame);
    }
  } catch (error) {
    if (signal.aborted) return;
    status.textContent = "Stopped";
    stop(messageOf(error));
  }
  if (signal.aborted) return;
  progress.hidden = true;
  showButtons();
}

pin.addEventListener("click", () => {
  pinned = pinned === undefined ? finished : undefined;
  fill("#comparison", "");
  if (pinned !== undefined) status.textContent = "Pinned. Change something to compare.";
  else if (finished !== undefined) status.textContent = "";
  showButtons();
});
find("#again", HTMLElement).addEventListener("click", () => start(lastText));
report.addEventListener("click", () =>
  call("/api/report", { run: finished }).then(
    ({ html }) => download("report.html", html),
    (error) => stop(messageOf(error)),
  ),
);
