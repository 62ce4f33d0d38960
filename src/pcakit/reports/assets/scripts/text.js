// Text for Plotly, which reads tags in it, and for the document.

const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", $: "&#36;", "%": "&#37;" };
const CHARACTERS = Object.fromEntries(Object.entries(ENTITIES).map(([key, entity]) => [entity, key]));
const measuringContext = document.createElement("canvas").getContext("2d");

export function escapeMarkup(text) {
  return text.replace(/[&<>$]/g, (character) => ENTITIES[character]);
}

export function unescapeMarkup(markup) {
  return markup.replace(/&(lt|gt|amp|#36|#37);/g, (entity) => CHARACTERS[entity]);
}

// The width in pixels of the widest line.
export function measureMarkup(markup, { size, family }) {
  measuringContext.font = `${size}px ${family}`;
  const lines = markup.split("<br>").map(unescapeMarkup);
  return Math.max(...lines.map((line) => measuringContext.measureText(line).width));
}

// Two lines, broken after the separator nearest to the middle if there is one close to it.
export function breakInTwo(markup) {
  const characters = [...unescapeMarkup(markup)];
  const middle = Math.ceil(characters.length / 2);
  const candidates = [0, 1, -1, 2, -2, 3, -3, 4, -4].map((offset) => middle + offset);
  const index = candidates.find((at) => /[\s_.,/…-]/.test(characters[at - 1] ?? "")) ?? middle;
  const lines = [characters.slice(0, index), characters.slice(index)];
  return lines.map((line) => escapeMarkup(line.join(""))).join("<br>");
}

export function formatNumber(value, digitCount = 4) {
  if (Number.isNaN(value)) return "–";
  const isLong = Math.abs(value) >= 10 ** digitCount && Math.abs(value) < 1e10;
  return isLong ? Math.round(value).toLocaleString("en") : String(+value.toPrecision(digitCount));
}

// Strings among `children` become text nodes, never markup.
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
