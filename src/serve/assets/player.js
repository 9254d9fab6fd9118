// The time slider, which shows the system at any moment of the run.

import { suggestTime } from "./controls.js";
import { fill, find } from "./dom.js";
import { call } from "./server.js";

/** Playing takes 12 s, whatever the duration. */
const TICK_MS = 80;
const STEPS_PER_TICK = 4;

const time = find("#time", HTMLInputElement);
const play = find("#play", HTMLButtonElement);

/** @type {number | undefined} */
let run;
/** @type {ReturnType<typeof setInterval> | undefined} */
let playing;
let isDrawing = false;
let isOutdated = false;
/** Whether the user chose this moment, and so may want an event at it. */
let isChosen = false;

/** One request at a time, and then one more if the slider or the run has moved on. */
async function draw() {
  isOutdated = true;
  if (isDrawing || run === undefined) return;
  isDrawing = true;
  while (isOutdated) {
    isOutdated = false;
    const share = time.valueAsNumber / Number(time.max);
    // Without a reply the last picture stays, and the next run says what is wrong.
    const moment = await call("/api/moment", { run, share }).catch(() => undefined);
    if (!moment) continue;
    fill("#stage", moment.html);
    find("#clock", HTMLElement).textContent = time.ariaValueText = moment.clock;
    if (isChosen && !isOutdated && share < 1) suggestTime(moment.at);
  }
  isDrawing = isChosen = false;
}

function pause() {
  clearInterval(playing);
  playing = undefined;
  play.textContent = "Play";
}

function tick() {
  time.valueAsNumber += STEPS_PER_TICK;
  if (time.value === time.max) pause();
  draw();
}

/** @param {number} number Of a run that has got further. */
export function follow(number) {
  run = number;
  draw();
}

/** Goes to the end, from where the slider follows a run as it proceeds. */
export function goToEnd() {
  pause();
  time.value = time.max;
}

time.addEventListener("input", () => {
  pause();
  isChosen = true;
  draw();
});
play.addEventListener("click", () => {
  if (playing !== undefined) {
    pause();
    return;
  }
  if (time.value === time.max) time.value = "0";
  playing = setInterval(tick, TICK_MS);
  play.textContent = "Pause";
});
