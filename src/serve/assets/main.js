// The bar at the top: the tabs, and where scenarios come from and go to.

import { download, find, make } from "./dom.js";
import { onOpen } from "./drill.js";
import { text } from "./editor.js";
import { load, resume } from "./scenario.js";
import { call } from "./server.js";

const TABS = ["playground", "drill"];

/** @param {string} chosen */
function showTab(chosen) {
  for (const name of TABS) {
    find(`#${name}`, HTMLElement).hidden = name !== chosen;
    find(`#${name}-tab`, HTMLElement).ariaSelected = String(name === chosen);
  }
  find("#files", HTMLElement).hidden = chosen !== "playground";
  find(`#${chosen}-tab`, HTMLElement).focus();
}

for (const name of TABS) {
  const tab = find(`#${name}-tab`, HTMLElement);
  tab.addEventListener("click", () => showTab(name));
  tab.addEventListener("keydown", ({ key }) => {
    const next = TABS[TABS.indexOf(name) + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? NaN)];
    if (next) showTab(next);
  });
}

const picker = find("#examples", HTMLSelectElement);

/** @param {string} scenario One that is not built in. */
function openOwn(scenario) {
  picker.value = "";
  load(scenario);
}

onOpen((scenario) => {
  showTab("playground");
  openOwn(scenario);
});

const file = find("#file", HTMLInputElement);
find("#open", HTMLElement).addEventListener("click", () => file.click());
file.addEventListener("change", () => {
  // Unlike `File.text`, this honours a byte order mark.
  const reader = new FileReader();
  reader.addEventListener("load", () => openOwn(String(reader.result)));
  if (file.files?.[0]) reader.readAsText(file.files[0]);
  file.value = "";
});
find("#save-scenario", HTMLElement).addEventListener("click", () =>
  download("scenario.toml", text.value),
);

/** @type {{text: string, examples: {name: string, theme: string, title: string, text: string}[]}} */
const { text: first, examples } = await call("/api/start", {});
for (const label of new Set(examples.map(({ theme }) => theme))) {
  const options = examples
    .filter(({ theme }) => theme === label)
    .map(({ name, title }) => make("option", { value: name }, `${name}: ${title}`));
  picker.append(make("optgroup", { label }, ...options));
}
picker.addEventListener("change", () => {
  const example = examples.find(({ name }) => name === picker.value);
  if (example) load(example.text);
});
resume(first);
