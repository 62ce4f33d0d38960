// Connects the page's figures and controls to the view state.

import { ChartView } from "./chart-view.js";
import { addToolbar, bindViewForm } from "./controls.js";
import { sampleTable } from "./data.js";
import { showDetails } from "./details.js";
import { bindEmbedding } from "./embedding.js";
import { bindPlotlyEvents, bindPointer } from "./gestures.js";
import { bindRotation } from "./rotation.js";
import { createScheduler } from "./scheduler.js";
import { bindSearch } from "./search.js";
import { isEmbedded, subscribe, updateState } from "./state.js";

function markOverflowingTables() {
  for (const table of document.querySelectorAll(".table")) {
    table.classList.toggle("overflows", table.scrollWidth > table.clientWidth + 1);
  }
}

function bindEnvironment(scheduleRender) {
  const probe = document.getElementById("scheme-probe");
  const readScheme = () => updateState({ isDark: getComputedStyle(probe).color === "rgb(0, 0, 0)" });
  probe.addEventListener("transitionend", readScheme);
  addEventListener("beforeprint", () => updateState({ isPrinting: true }));
  addEventListener("afterprint", () => updateState({ isPrinting: false }));
  addEventListener("keydown", ({ key }) => key === "Escape" && updateState({ selectedRows: [] }));
  new ResizeObserver(() => {
    markOverflowingTables();
    scheduleRender();
  }).observe(document.querySelector("header"));
  readScheme();
}

function startPage() {
  document.querySelectorAll("figure.map").forEach(bindViewForm);
  const views = Array.from(document.querySelectorAll("figure"), (element) => new ChartView(element));
  for (const view of views) {
    addToolbar(view);
    bindPointer(view);
    if (view.is3d) bindRotation(view);
  }
  for (const view of views) view.reserveHeight();
  if (sampleTable) bindSearch();
  if (isEmbedded) bindEmbedding();
  const unbound = new Set(views);
  const scheduleRender = createScheduler(views, (view) => unbound.delete(view) && bindPlotlyEvents(view));
  subscribe(({ selectedRows }) => selectedRows && showDetails(selectedRows));
  subscribe(scheduleRender);
  if (isEmbedded) {
    const observer = new IntersectionObserver(scheduleRender);
    for (const { element } of views) observer.observe(element);
  }
  bindEnvironment(scheduleRender);
}

startPage();
