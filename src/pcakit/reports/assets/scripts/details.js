// The panel that describes the selected samples.

import { sampleTable } from "./data.js";
import { getSampleName, getTableIndex } from "./samples.js";
import { updateState } from "./state.js";
import { createElement, formatNumber } from "./text.js";

const MAX_LISTED_NAMES = 100;

function createList(entries) {
  const list = createElement("dl");
  for (const [name, text] of entries) list.append(createElement("dt", {}, name), createElement("dd", {}, text));
  return list;
}

function formatCell({ values, codes, levels }, index) {
  return values ? formatNumber(values[index]) : levels[codes[index]];
}

function describeValues({ variables, numbers, texts }, index) {
  if (index >= numbers.length) {
    const count = numbers.length.toLocaleString("en");
    return [createElement("p", {}, `This page holds the values of the first ${count} samples only.`)];
  }
  const formatValue = (column) => (texts[column] ? formatCell(texts[column], index) : formatNumber(numbers[index][column], 10));
  return [createElement("h3", {}, "Values"), createList(variables.map((name, column) => [name, formatValue(column)]))];
}

function describeSample(row) {
  const index = getTableIndex(row);
  const entries = sampleTable.columns.map((column) => [column.name, formatCell(column, index)]);
  return [
    createElement("h3", {}, getSampleName(row)),
    createList(entries.filter(([, text]) => text)),
    ...(sampleTable.data ? describeValues(sampleTable.data, index) : []),
  ];
}

function describeSelection(rows) {
  const names = rows.slice(0, MAX_LISTED_NAMES).map(getSampleName).join(", ");
  const omittedCount = rows.length - MAX_LISTED_NAMES;
  return [
    createElement("h3", {}, `${rows.length.toLocaleString("en")} samples selected`),
    createElement("p", {}, omittedCount > 0 ? `${names} and ${omittedCount.toLocaleString("en")} more` : names),
  ];
}

export function showDetails(rows) {
  const panel = document.getElementById("details");
  panel.hidden = !rows.length;
  if (panel.hidden) return panel.replaceChildren();
  const clearButton = createElement("button", { onclick: () => updateState({ selectedRows: [] }) }, "Clear");
  panel.replaceChildren(clearButton, ...(rows.length === 1 ? describeSample(rows[0]) : describeSelection(rows)));
}
