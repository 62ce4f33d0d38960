// The report, in a frame, and the samples that are selected in it.

import { sendAction } from "./api.js";
import { createElement, getElement } from "./dom.js";

const MAX_LISTED_NAMES = 5;

const container = getElement("report");
const frame = container.querySelector("iframe");
const plotlyStyles = loadPlotly();
let resultId = null;
let selectedRows = [];

/** Resolves to the style rules that plotly.js adds, which each new document needs again. */
async function loadPlotly() {
  await new Promise((onload) => Object.assign(frame, { onload, src: "frame" }));
  const rules = [...frame.contentDocument.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
  return rules.map((rule) => rule.cssText).join("\n");
}

export async function renderReport({ result, isBusy }) {
  container.classList.toggle("stale", isBusy && !result);
  if (result ? resultId === result.id : isBusy) return;
  resultId = result?.id;
  showSelection();
  if (!result) {
    container.hidden = true;
    return;
  }
  const response = await fetch(`report/${result.id}`);
  const [html, styles] = await Promise.all([response.text(), plotlyStyles]);
  if (resultId !== result.id || !response.ok) return;
  container.hidden = false;
  writeReport(html, styles);
  frame.dataset.resultId = result.id;
}

/** Rewriting the document keeps its window, in which plotly.js is loaded and compiled already.
 * A navigation would take half a second longer. */
function writeReport(html, styles) {
  const { contentDocument: page, contentWindow: view } = frame;
  page.querySelectorAll("figure .chart").forEach((chart) => view.Plotly.purge(chart));
  sizeObserver.disconnect();
  page.open();
  // By then the charts have reserved their heights, so the scroll position stays.
  page.addEventListener("DOMContentLoaded", () => sizeObserver.observe(page.documentElement));
  page.write(html);
  page.close();
  page.head.prepend(createElement("style", {}, styles));
  // Events do not cross the frame's edge, but drops and shortcuts should work over it too.
  for (const type of ["dragover", "drop", "keydown"]) view[`on${type}`] = window[`on${type}`];
  page.addEventListener("click", followFragmentLink);
}

/** Without a navigation, after which the browser would scroll each new report to its top. */
function followFragmentLink(event) {
  const link = event.target.closest("a[href^='#']");
  const target = link && frame.contentDocument.getElementById(link.hash.slice(1));
  if (!target) return;
  event.preventDefault();
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

const sizeObserver = new ResizeObserver(([{ target }]) => {
  frame.style.height = `${target.offsetHeight + 1}px`;
});

function showSelection(rows = [], names = []) {
  selectedRows = rows;
  const listed = names.slice(0, MAX_LISTED_NAMES).join(", ") + (names.length > MAX_LISTED_NAMES ? ", …" : "");
  getElement("selection-summary").textContent = `${names.length} selected: ${listed}`;
  getElement("selection").hidden = !names.length;
}

addEventListener("message", ({ source, data }) => {
  if (source === frame.contentWindow && data?.type === "pcakit:selection") {
    showSelection(data.rows, data.names);
  }
});
getElement("set-aside").onclick = () => {
  sendAction("set-aside", { fit_id: frame.dataset.resultId, rows: selectedRows });
  showSelection();
};
getElement("clear-selection").onclick = () => {
  frame.contentWindow.postMessage({ type: "pcakit:select", rows: [] }, location.origin);
  showSelection();
};
