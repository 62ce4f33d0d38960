// The selection, shared with a page of the same origin that embeds this one in a frame.

import { getSampleName, getTableIndex } from "./samples.js";
import { subscribe, updateState } from "./state.js";

export function bindEmbedding() {
  let receivedRows;
  document.documentElement.classList.add("is-embedded");
  subscribe(({ selectedRows: rows }) => {
    if (!rows || rows === receivedRows) return;
    parent.postMessage({ type: "pcakit:selection", rows, names: rows.map(getSampleName) }, "/");
  });
  addEventListener("message", ({ data, source, origin }) => {
    if (source !== parent || origin !== window.origin || data?.type !== "pcakit:select") return;
    receivedRows = data.rows.filter((row) => getTableIndex(row) !== undefined);
    updateState({ selectedRows: receivedRows });
  });
}
