// Shows a chart's values under the pointer, or by the arrow keys. They come ready formatted.

/**
 * A horizontal strip of a chart, in the chart's own pixels.
 * @typedef {object} Zone
 * @property {number} top
 * @property {number} bottom
 * @property {[number, number][]} columns Each one's left and right.
 * @property {string[]} headings
 * @property {{name: string, colour: string | null, values: string[]}[]} rows
 */

/** @type {WeakMap<Element, Zone[]>} */
const zonesByFigure = new WeakMap();
/** @type {{figure: Element, zone: number, column: number} | undefined} */
let shown;

const cursor = Object.assign(document.createElement("div"), { className: "chart-cursor" });
const values = Object.assign(document.createElement("div"), { className: "chart-values" });
values.setAttribute("role", "status");

/** @param {Event} event */
function figureOf(event) {
  return event.target instanceof Element ? event.target.closest("figure.chart") : null;
}

/**
 * @param {Element} figure
 * @returns {Zone[]}
 */
function zonesOf(figure) {
  const zones =
    zonesByFigure.get(figure) ?? JSON.parse(figure.querySelector("script")?.textContent ?? "[]");
  zonesByFigure.set(figure, zones);
  return zones;
}

/**
 * Pixels of the page to one of the chart's.
 * @param {Element} figure
 */
function scaleOf(figure) {
  return figure.clientWidth / Number(figure.querySelector("svg")?.getAttribute("width"));
}

/**
 * @param {string} tag
 * @param {...(string | Node)} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function hide() {
  shown = undefined;
  cursor.remove();
  values.remove();
}

/**
 * @param {Element} figure
 * @param {number} zoneIndex
 * @param {number} column
 */
function show(figure, zoneIndex, column) {
  const zone = zonesOf(figure)[zoneIndex];
  const edges = zone?.columns[column];
  if (!zone || !edges) {
    hide();
    return;
  }
  shown = { figure, zone: zoneIndex, column };
  values.replaceChildren(element("strong", zone.headings[column] ?? ""));
  for (const row of zone.rows) {
    const value = row.values[column];
    if (!value) continue;
    const swatch = element("i");
    swatch.style.background = row.colour ?? "";
    const name = element("span", row.name);
    values.append(element("div", ...(row.colour ? [swatch] : []), name, element("b", value)));
  }
  figure.append(cursor, values);

  const scale = scaleOf(figure);
  const [left, right, top] = [edges[0] * scale, edges[1] * scale, zone.top * scale];
  const height = zone.bottom * scale - top;
  cursor.style.cssText = `left:${left}px;top:${top}px;width:${right - left}px;height:${height}px`;
  // Beside a line across a tall plot, and below a row.
  const middle = (left + right) / 2;
  const across = middle < figure.clientWidth / 2 ? middle + 10 : middle - 10 - values.offsetWidth;
  values.style.cssText = `left:${across}px;top:${left === right ? top : top + height + 6}px`;
}

/** @param {PointerEvent} event */
function point(event) {
  const figure = figureOf(event);
  if (!figure) {
    hide();
    return;
  }
  const box = figure.getBoundingClientRect();
  const x = (event.clientX - box.left) / scaleOf(figure);
  const y = (event.clientY - box.top) / scaleOf(figure);
  const zones = zonesOf(figure);
  const zone = zones.findIndex(({ top, bottom }) => top <= y && y <= bottom);
  const distances = (zones[zone]?.columns ?? []).map(([left, right]) =>
    Math.max(left - x, x - right, 0),
  );
  show(figure, zone, distances.indexOf(Math.min(...distances)));
}

/** @type {Record<string, [number, number]>} How far each key moves, in zones and in columns. */
const MOVES = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

/** @param {KeyboardEvent} event */
function press(event) {
  const figure = figureOf(event);
  const move = MOVES[event.key];
  if (event.key === "Escape") hide();
  if (!figure || !move || event.altKey || event.metaKey) return;
  const zones = zonesOf(figure);
  // With nowhere to go up or down, those keys scroll the page as usual.
  if (move[0] !== 0 && zones.length < 2) return;
  event.preventDefault();
  const within = (/** @type {number} */ index, /** @type {number} */ length) =>
    Math.max(0, Math.min(index, length - 1));
  const from = shown?.figure === figure ? shown : { zone: -1, column: -1 };
  const zone = within(from.zone + move[0], zones.length);
  show(figure, zone, within(from.column + move[1], zones[zone]?.columns.length ?? 0));
}

document.addEventListener("pointermove", point);
document.addEventListener("pointerdown", point);
document.addEventListener("keydown", press);
document.addEventListener("focusout", hide);
