// Selecting samples with a box or a lasso. Plotly's own selection is reported up to 100 ms after
// the release, and so would overwrite the effect of a later gesture.

import { getPanelBox, isInView, locateEvent, toPixels } from "./samples.js";
import { isEmbedded, state, updateState } from "./state.js";

function isInPolygon([x, y], vertices) {
  let isInside = false;
  vertices.forEach(([x1, y1], index) => {
    const [x0, y0] = vertices.at(index - 1);
    if (y0 > y !== y1 > y && x < x1 + ((x0 - x1) * (y - y1)) / (y0 - y1)) isInside = !isInside;
  });
  return isInside;
}

// The outline of one drag. Its vertices are in pixels from the top left of its panel.
export class Outline {
  #element = document.createElementNS("http://www.w3.org/2000/svg", "polygon");

  constructor(view, panel, event) {
    Object.assign(this, { view, panel });
    this.vertices = [locateEvent(view.chart, panel, event)];
  }

  extend(event) {
    const { chart, dragMode } = this.view;
    const [[x0, y0], [x1, y1]] = [this.vertices[0], locateEvent(chart, this.panel, event)];
    if (dragMode === "lasso") this.vertices.push([x1, y1]);
    else this.vertices = [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
    const { left, top } = getPanelBox(chart, this.panel);
    this.#element.setAttribute("class", "outline");
    this.#element.setAttribute("points", this.vertices.map(([x, y]) => [left + x, top + y]).join(" "));
    chart.querySelector(".zoomlayer").append(this.#element);
  }

  remove() {
    this.#element.remove();
  }

  // An embedding page collects samples, so there the outline adds to the selection.
  selectSamples() {
    const { chart, samples } = this.view;
    const isEnclosed = (sample) => isInPolygon(toPixels(chart, sample), this.vertices) && isInView(chart, sample);
    const rows = samples.filter((sample) => sample.panel === this.panel && isEnclosed(sample)).map(({ row }) => row);
    updateState({ selectedRows: [...new Set([...(isEmbedded ? state.selectedRows : []), ...rows])] });
  }
}
