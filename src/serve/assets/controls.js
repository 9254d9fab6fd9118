// The controls and the form for events, as the server describes them.

import { find, make } from "./dom.js";

/**
 * @typedef {object} Field
 * @property {string} label
 * @property {string[]} path
 * @property {string} value
 * @property {string[]} choices
 * @property {string[]} stops The values along its slider.
 * @property {number} stop
 *
 * @typedef {{name: string, fields: Field[]}} Panel
 * @typedef {{action: string, at: string, fields: Field[]}} Action
 * @typedef {{set: {path: string[], value: string}}} SetEdit
 * @typedef {{event: {action: string, at: string, fields: Record<string, unknown>}}} EventEdit
 * @typedef {SetEdit | EventEdit} Edit
 */

const controls = find("#controls", HTMLElement);
const form = find("#event", HTMLFormElement);
const chosen = find("#action", HTMLSelectElement);
const at = find("#at", HTMLInputElement);

/** @type {(edit: Edit) => void} */
let send = () => {};
/** @type {Action[]} */
let actions = [];
/** What the controls were built for. While that holds they stay, and so does a drag. */
let layout = "";

/** @param {Field} field */
const idOf = (field) => JSON.stringify(field.path);

/** @param {Field} field */
function entryFor(field) {
  const options = field.choices.map((choice) => make("option", { value: choice }, choice));
  const entry = options.length ? make("select", {}, ...options) : make("input", {});
  entry.setAttribute("autocomplete", "off");
  entry.value = field.value;
  return entry;
}

/** @param {Field} field */
function control(field) {
  const entry = Object.assign(entryFor(field), { id: idOf(field) });
  const change = () => send({ set: { path: field.path, value: entry.value } });
  entry.addEventListener("change", change);
  const label = make("label", { htmlFor: entry.id }, field.label);
  const box = make("div", { className: "field" }, label, entry);
  if (field.stops.length) {
    const slider = make("input", {
      type: "range",
      id: `${entry.id}-slider`,
      max: String(field.stops.length - 1),
      ariaLabel: `${field.label}, slider`,
    });
    slider.addEventListener("input", () => {
      entry.value = slider.ariaValueText = field.stops[slider.valueAsNumber] ?? "";
      change();
    });
    box.append(slider);
  }
  return box;
}

/** @param {Panel[]} panels */
export function showControls(panels) {
  const fields = panels.flatMap((panel) => panel.fields);
  const wanted = JSON.stringify(fields.map(({ label, path, choices }) => [label, path, choices]));
  if (wanted !== layout) {
    layout = wanted;
    rebuild(panels);
  }
  for (const field of fields) {
    const entry = document.getElementById(idOf(field));
    const isTyping = entry instanceof HTMLInputElement && entry === document.activeElement;
    if (entry && !isTyping) Object.assign(entry, { value: field.value });
    const slider = document.getElementById(`${idOf(field)}-slider`);
    if (slider) Object.assign(slider, { value: field.stop, ariaValueText: field.value });
  }
}

/**
 * Adds and removes controls around the one in use, which would lose a drag if it were moved.
 * @param {Panel[]} panels
 */
function rebuild(panels) {
  const inUse = document.activeElement?.closest("#controls .field");
  const sets = panels.map(({ name, fields }) => {
    const isInUse = (/** @type {Field} */ field) =>
      inUse?.contains(document.getElementById(idOf(field)));
    const boxes = fields.map((field) => (inUse && isInUse(field) ? inUse : control(field)));
    const held = inUse && boxes.includes(inUse) ? inUse.parentElement : null;
    if (!held?.parentElement) {
      const grid = make("div", { className: "fields" }, ...boxes);
      return make("fieldset", {}, make("legend", {}, name), grid);
    }
    arrange(held, boxes);
    return held.parentElement;
  });
  arrange(controls, sets);
}

/**
 * Like `replaceChildren`, but a child that is there already stays where it is.
 * @param {Element} parent
 * @param {Element[]} children
 */
function arrange(parent, children) {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

function showActionFields() {
  const fields = actions.find(({ action }) => action === chosen.value)?.fields ?? [];
  const labelled = fields.map((field) => {
    const entry = Object.assign(entryFor(field), { name: field.path.join(".") });
    return make("label", { className: "field" }, field.label, entry);
  });
  find("#action-fields", HTMLElement).replaceChildren(...labelled);
}

/** @param {Action[]} next */
export function showActions(next) {
  if (JSON.stringify(next) === JSON.stringify(actions)) return;
  if (next[0]?.at !== actions[0]?.at) at.value = next[0]?.at ?? "";
  actions = next;
  if (!chosen.length) chosen.append(...actions.map(({ action }) => make("option", {}, action)));
  showActionFields();
}

/** @param {string} time For the next event. */
export function suggestTime(time) {
  at.value = time;
}

/** @param {(edit: Edit) => void} listener */
export function onEdit(listener) {
  send = listener;
}

chosen.addEventListener("change", showActionFields);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(form));
  send({ event: { action: chosen.value, at: at.value, fields } });
});
