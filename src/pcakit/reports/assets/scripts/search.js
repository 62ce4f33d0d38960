// The search box: it selects the best match as the reader types, and offers the others.

import { sampleTable } from "./data.js";
import { subscribe, updateState } from "./state.js";
import { createElement } from "./text.js";

const MAX_LISTED_MATCHES = 8;

function normalizeName(name) {
  return name.normalize("NFKD").replace(/\p{Diacritic}/gu, "").toLowerCase().trim();
}

// Indices in the sample table: exact matches, then prefixes, then the rest.
function findMatches(names, query) {
  const ranked = [[], [], []];
  names.forEach((name, index) => {
    const offset = name.indexOf(query);
    if (offset >= 0) ranked[name === query ? 0 : offset ? 2 : 1].push(index);
  });
  return ranked.flat();
}

function describeCoverage() {
  const [searchable, total] = [sampleTable.rows.length, sampleTable.count].map((n) => n.toLocaleString("en"));
  if (searchable === total) return "";
  return ` This page can find ${searchable} of the ${total} samples: those drawn as points. The CSV files have all.`;
}

export function bindSearch() {
  const [input, output] = ["search", "matches"].map((id) => document.getElementById(id));
  let names;
  let searchedRows; // the last selection that the search made

  // The zoom is reset, as the sample may lie outside it.
  function selectSample(index) {
    searchedRows = index === undefined ? [] : [sampleTable.rows[index]];
    updateState({ selectedRows: searchedRows, ...(searchedRows.length && { ranges: {} }) });
  }

  input.addEventListener("input", () => {
    names ??= sampleTable.names.map(normalizeName);
    const query = normalizeName(input.value);
    const matches = query ? findMatches(names, query) : [];
    const exact = matches.find((index) => sampleTable.names[index] === input.value.trim());
    const listed = matches.length > 1 ? matches.slice(0, MAX_LISTED_MATCHES) : [];
    const omittedCount = matches.length - MAX_LISTED_MATCHES;
    output.replaceChildren(
      ...listed.map((index) => createElement("button", { onclick: () => selectSample(index) }, sampleTable.names[index])),
      ...(omittedCount > 0 ? [`and ${omittedCount.toLocaleString("en")} more`] : []),
      ...(query && !matches.length ? [`No sample matches.${describeCoverage()}`] : []),
    );
    selectSample(exact ?? matches[0]);
  });

  subscribe(({ selectedRows }) => {
    if (!selectedRows || selectedRows === searchedRows) return;
    input.value = "";
    output.replaceChildren();
  });
}
