// The zoomed ranges of a chart, in the view state.

import { state, updateFigureState, updateState } from "./state.js";

function mapAxes(chart, getRange) {
  const names = Object.keys(chart.layout).filter((name) => /^[xy]axis/.test(name));
  return Object.fromEntries(names.map((name) => [name, getRange(chart._fullLayout[name])]));
}

// After a drag, which Plotly has already drawn.
export function storeRanges({ id, chart }) {
  updateFigureState("ranges", id, mapAxes(chart, ({ range }) => [...range]));
}

// About the selected sample if there is one, and else about the centre.
export function zoomIn({ id, chart, samples }) {
  const target = samples.find(({ row, panel }) => row === state.selectedRows[0] && !panel);
  const halveRange = (axis) => {
    const [start, end] = axis.range.map((value) => axis.r2l(value));
    const center = target && axis._id in target ? axis.d2l(target[axis._id]) : (start + end) / 2;
    return [-1, 1].map((sign) => axis.l2r(center + (sign * (end - start)) / 4));
  };
  updateFigureState("ranges", id, mapAxes(chart, halveRange));
}

export function resetView({ id }) {
  updateState({ ranges: { ...state.ranges, [id]: undefined }, cameras: { ...state.cameras, [id]: undefined } });
}
