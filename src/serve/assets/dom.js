// Small helpers over the document.

/**
 * One of the page's own elements.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} kind
 * @param {ParentNode} [within]
 * @returns {T}
 */
export function find(selector, kind, within = document) {
  const found = within.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${selector}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(string | Node)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @type {Set<string>} The ids of the `details` that the user has opened. */
const opened = new Set();
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (target instanceof HTMLDetailsElement && target.id) {
      opened[target.open ? "add" : "delete"](target.id);
    }
  },
  true,
);

/**
 * Puts the server's HTML into an element, keeping open what was open.
 * @param {string} selector
 * @param {string} html
 */
export function fill(selector, html) {
  const element = find(selector, HTMLElement);
  element.innerHTML = html;
  for (const details of element.querySelectorAll("details")) details.open = opened.has(details.id);
}

/**
 * @param {string} name
 * @param {string} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  make("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
