// The table as it was read, with a control for each column's role.

import { sendAction } from "./api.js";
import { createElement, createOption, createTable, getElement, renderChildren, setEnabled } from "./dom.js";

const PAGE_SIZE = 60;

const search = getElement("column-search");
let table = { columns: [] };
let firstIndex = 0;

export function renderColumns(newTable) {
  table = newTable;
  const query = search.value.toLowerCase();
  const matches = table.columns.filter((column) => column.name.toLowerCase().includes(query));
  if (firstIndex >= matches.length) firstIndex = 0;
  const columns = matches.slice(firstIndex, firstIndex + PAGE_SIZE);
  const endIndex = firstIndex + columns.length;

  const counts = Object.entries(Object.groupBy(table.columns, (column) => column.role));
  getElement("table-summary").textContent = counts.map(([role, { length }]) => `${role}: ${length}`).join(", ");
  getElement("column-paging").hidden = table.columns.length <= PAGE_SIZE && !query;
  getElement("column-range").textContent = `${Math.min(firstIndex + 1, endIndex)}–${endIndex} of ${matches.length}`;
  setEnabled(getElement("previous-columns"), firstIndex > 0);
  setEnabled(getElement("next-columns"), endIndex < matches.length);
  renderChildren(getElement("columns"), [table.id, query, firstIndex], () => [createColumnTable(columns)]);
}

function createColumnTable(columns) {
  const rowCount = Math.max(0, ...columns.map((column) => column.examples.length));
  const rows = Array.from({ length: rowCount }, (_, row) => columns.map((column) => column.examples[row]));
  const element = createTable(columns.map(createHeading), rows);
  const shading = columns.map(({ role }) => {
    const column = createElement("col");
    column.dataset.role = role;
    return column;
  });
  element.prepend(createElement("colgroup", {}, ...shading));
  return element;
}

function createHeading({ name, role, reason }, index) {
  const choices = [...new Set([...table.roles, role])].map((choice) => createOption(choice));
  const select = createElement("select", { id: `role-${index}`, ariaLabel: `Role of ${name}` }, ...choices);
  select.value = role;
  select.onchange = () => sendAction("role", { column: name, role: select.value });
  const label = createElement("label", { htmlFor: select.id, title: name }, name);
  return createElement("div", {}, label, select, createElement("p", { className: "hint" }, reason));
}

for (const [id, offset] of [["previous-columns", -PAGE_SIZE], ["next-columns", PAGE_SIZE]]) {
  getElement(id).onclick = ({ target }) => {
    if (target.ariaDisabled === "false") firstIndex += offset;
    renderColumns(table);
  };
}
search.oninput = () => {
  firstIndex = 0;
  renderColumns(table);
};
