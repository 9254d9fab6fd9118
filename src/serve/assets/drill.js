// The drill: each form is answered with the next step, which is added below it.

import { find, make } from "./dom.js";
import { call, messageOf } from "./server.js";

const steps = find("#steps", HTMLElement);
const first = find("#new-drill", HTMLFormElement);

/** @param {HTMLFormElement} form */
async function submit(form) {
  const [button, output] = [find("button", HTMLButtonElement, form), find("output", HTMLElement, form)];
  /** @param {string} words */
  const complain = (words) => Object.assign(output, { textContent: words, className: "typo" });
  Object.assign(output, { textContent: "Simulating…", className: "" });
  button.disabled = true;
  try {
    const { html, typo } = await call(form.action, Object.fromEntries(new FormData(form)));
    if (typo) {
      complain(typo.advice);
      find(`[name="${typo.field}"]`, HTMLInputElement, form).focus();
    } else if (form.isConnected) {
      output.textContent = "";
      advance(form, html);
    }
  } catch (error) {
    complain(messageOf(error));
  }
  button.disabled = false;
}

/**
 * @param {HTMLFormElement} answered
 * @param {string} html
 */
function advance(answered, html) {
  if (answered === first) {
    first.reset();
    steps.replaceChildren();
  } else {
    find("fieldset", HTMLFieldSetElement, answered).disabled = true;
    find(":scope > p", HTMLElement, answered).remove();
  }
  const step = make("section", { innerHTML: html, tabIndex: -1 });
  steps.append(step);
  step.focus({ preventScroll: true });
  step.scrollIntoView({ block: "nearest" });
}

/** @param {(scenario: string) => void} listener Gets a finished drill that the user wants opened. */
export function onOpen(listener) {
  steps.addEventListener("click", ({ target }) => {
    if (target instanceof HTMLElement && target.dataset.scenario) listener(target.dataset.scenario);
  });
}

find("#drill", HTMLElement).addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement) submit(event.target);
});
