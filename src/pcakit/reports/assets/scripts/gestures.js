// Clicks, taps and drags on a chart, turned into changes of the view state.

import { Outline } from "./outline.js";
import { isInView, locateEvent, toPixels } from "./samples.js";
import { isEmbedded, state, toggleItem, updateState } from "./state.js";
import { resetView, storeRanges } from "./zoom.js";

const MAX_CLICK_MOVEMENT = 5; // pixels
const DOUBLE_CLICK_INTERVAL = 400; // milliseconds
const HIT_RADII = { touch: 24, pen: 16, mouse: 12 };

function findNearestRow({ chart, samples }, event) {
  let nearest = { distance: HIT_RADII[event.pointerType] ?? HIT_RADII.mouse };
  for (const [panel, members] of Map.groupBy(samples, (sample) => sample.panel)) {
    const [eventX, eventY] = locateEvent(chart, panel, event);
    for (const sample of members) {
      const [x, y] = toPixels(chart, sample);
      const distance = Math.hypot(x - eventX, y - eventY);
      if (distance < nearest.distance && isInView(chart, sample)) nearest = { distance, row: sample.row };
    }
  }
  return nearest.row;
}

// An embedding page collects samples, so there each click adds to the selection.
function selectByClick(view, event) {
  const row = findNearestRow(view, event);
  if (isEmbedded || event.shiftKey) {
    if (row !== undefined) updateState({ selectedRows: toggleItem(state.selectedRows, row) });
  } else if (row !== undefined || state.selectedRows.length) {
    updateState({ selectedRows: row === undefined ? [] : [row] });
  }
}

function getDistance(a, b) {
  return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
}

// All that a release needs is read at the press, as a redraw can replace the pressed element.
function describePress(view, event) {
  const panel = event.target.dataset.subplot?.match(/^x(\d*)/)[1];
  return {
    event,
    isDrag: false,
    legendGroup: event.target.closest(".legend .traces")?.__data__[0].trace.legendgroup,
    outline: view.isSelecting && panel !== undefined ? new Outline(view, panel, event) : null,
  };
}

// Pointer events, because Plotly covers the chart during a press and so swallows click events.
// Each gesture updates the state before its last event returns, so that gestures apply in order.
export function bindPointer(view) {
  let press = null;
  let lastClick = null;

  function handleClick(event) {
    const isDouble =
      event.pointerType === "mouse" &&
      lastClick &&
      event.timeStamp - lastClick.event.timeStamp < DOUBLE_CLICK_INTERVAL &&
      getDistance(lastClick.event, event) <= MAX_CLICK_MOVEMENT;
    if (isDouble) {
      updateState({ selectedRows: lastClick.previousRows });
      resetView(view);
    }
    lastClick = isDouble ? null : { event, previousRows: state.selectedRows };
    if (!isDouble && view.hasSamples) selectByClick(view, event);
  }

  function endPress() {
    press?.outline?.remove();
    press = null;
  }

  view.chart.addEventListener("pointerdown", (event) => {
    endPress();
    if (!event.button) press = describePress(view, event);
  });
  addEventListener("pointermove", (event) => {
    if (!press) return;
    press.isDrag ||= getDistance(press.event, event) > MAX_CLICK_MOVEMENT;
    if (press.isDrag) press.outline?.extend(event);
  });
  addEventListener("pointercancel", endPress);
  addEventListener("pointerup", () => {
    if (!press) return;
    const { event, isDrag, legendGroup, outline } = press;
    endPress();
    if (isDrag) outline?.selectSamples();
    else if (legendGroup === undefined) handleClick(event);
    else updateState({ hiddenGroups: toggleItem(state.hiddenGroups, legendGroup) });
  });
}

// A chart has Plotly's `on` only once it is drawn.
export function bindPlotlyEvents(view) {
  const { chart } = view;
  chart.on("plotly_relayout", (changes) => {
    if (Object.keys(changes).some((key) => key.includes(".range"))) storeRanges(view);
  });
  // Plotly must not hide traces by itself: that is part of the view state.
  for (const type of ["plotly_legendclick", "plotly_legenddoubleclick"]) chart.on(type, () => false);
}
