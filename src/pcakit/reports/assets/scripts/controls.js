// The controls of a figure: its toolbar, and the choice of a map's axes and colouring.

import { isTouchScreen, state, updateFigureState, updateState } from "./state.js";
import { createElement } from "./text.js";
import { resetView, zoomIn } from "./zoom.js";

const PNG_SCALE = 3;

function createButton(text, title, onclick) {
  return createElement("button", { type: "button", title, onclick }, text);
}

function saveImage({ id, chart }, format) {
  const { width, height } = chart._fullLayout;
  return Plotly.downloadImage(chart, { format, width, height, filename: id, scale: format === "png" ? PNG_SCALE : 1 });
}

function createDragSelect(view) {
  const modes = [
    ...(isTouchScreen ? [["scroll", "scroll"]] : []),
    ["zoom", "zoom"],
    ["pan", "pan"],
    ...(view.hasSamples ? [["select", "select"], ["lasso", "lasso"]] : []),
  ];
  const options = modes.map(([value, text]) => createElement("option", { value }, `Drag to ${text}`));
  const select = createElement("select", { name: "drag", ariaLabel: "What a drag does" }, ...options);
  select.value = view.dragMode;
  select.onchange = () => updateFigureState("dragModes", view.id, select.value);
  return select;
}

export function addToolbar(view) {
  const controls = [];
  if (view.isZoomable) controls.push(createDragSelect(view), createButton("Zoom in", "", () => zoomIn(view)));
  if (view.isZoomable || view.is3d) controls.push(createButton("Reset", "Reset the view", () => resetView(view)));
  for (const format of ["png", "svg"]) {
    const name = format.toUpperCase();
    controls.push(createButton(name, `Save this view as ${name}`, () => saveImage(view, format)));
  }
  if (view.is3d) controls.push("Drag the chart, or use the arrow keys, to rotate it.");
  view.chart.after(createElement("div", { className: "toolbar" }, ...controls));
}

export function bindViewForm(element) {
  const { id } = element;
  const form = element.querySelector("form");
  const { x, y, color } = form.elements;
  const readForm = () => ({ x: +x.value, y: +y.value, color: +color.value });
  updateFigureState("views", id, readForm());
  form.addEventListener("change", ({ target }) => {
    // Choosing the component of the other axis swaps the two.
    if (x.value === y.value) (target === x ? y : x).value = state.views[id][target.name];
    const ranges = target === color ? state.ranges : { ...state.ranges, [id]: undefined };
    updateState({ views: { ...state.views, [id]: readForm() }, ranges });
  });
}
