// One figure of the page, drawn from the view state.

import { loadFigure } from "./data.js";
import { buildLabelAnnotations } from "./labels.js";
import { projectFigure } from "./projection.js";
import { listSamples } from "./samples.js";
import { fitFigure } from "./sizing.js";
import { DEFAULT_CAMERA, isEmbedded, isTouchScreen, state } from "./state.js";
import { applyDarkTheme } from "./theme.js";
import { transposeFigure } from "./transpose.js";
import { hideGroups } from "./visibility.js";

// Plotly's double-click would restore the ranges of the first view, and takes a tap for two clicks.
const PLOTLY_CONFIG = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };
const PRINT_WIDTH = 690; // fits A4 and Letter

function buildSelectionTraces(selected, color) {
  return [...Map.groupBy(selected, ({ panel }) => panel)].map(([panel, samples]) => ({
    name: "selection",
    x: samples.map(({ x }) => x),
    y: samples.map(({ y }) => y),
    xaxis: `x${panel}`,
    yaxis: `y${panel}`,
    mode: "markers",
    marker: { symbol: "circle-open", size: samples.length > 50 ? 10 : 16, color, line: { width: 2 } },
    hoverinfo: "skip",
    showlegend: false,
  }));
}

export class ChartView {
  samples = []; // those of the drawn figure
  #renderedKey = null;

  constructor(element) {
    this.element = element;
    this.id = element.id;
    this.chart = element.querySelector(".chart");
    const figure = this.#loadFigure();
    this.is3d = "scene" in figure.layout;
    this.isZoomable = !this.is3d && !figure.layout.yaxis.fixedrange;
    this.hasSamples = figure.positions.length > 0 || listSamples(figure).length > 0;
    this.groups = new Set(figure.data.map(({ legendgroup }) => legendgroup));
  }

  get dragMode() {
    return state.dragModes[this.id] ?? (isTouchScreen ? "scroll" : isEmbedded && this.hasSamples ? "lasso" : "zoom");
  }

  get isSelecting() {
    return this.isZoomable && ["select", "lasso"].includes(this.dragMode);
  }

  get isStale() {
    return this.#getKey() !== this.#renderedKey;
  }

  get #width() {
    return state.isPrinting ? PRINT_WIDTH : this.element.clientWidth;
  }

  // All of the state that this figure depends on.
  #getKey() {
    const { id } = this;
    const hiddenGroups = state.hiddenGroups.filter((group) => id in state.views || this.groups.has(group));
    const settings = [state.views[id], state.ranges[id], state.cameras[id], state.rotatingId === id, this.dragMode];
    const selectedRows = this.hasSamples && state.selectedRows;
    return JSON.stringify([settings, hiddenGroups, selectedRows, state.isDark && !state.isPrinting, this.#width]);
  }

  #loadFigure() {
    const view = state.views[this.id];
    if (!view) return loadFigure(this.id);
    const figure = loadFigure([this.id, Math.min(view.x, view.y), Math.max(view.x, view.y), view.color].join(" "));
    if (view.x > view.y) transposeFigure(figure);
    return figure;
  }

  #buildFigure({ isDark = false, withSamples = false } = {}) {
    const figure = this.#loadFigure();
    figure.samples = withSamples ? listSamples(figure) : [];
    hideGroups(figure, state.hiddenGroups);
    if (isDark) applyDarkTheme(figure);
    if (this.is3d) {
      const isRotating = state.rotatingId === this.id;
      projectFigure(figure, state.cameras[this.id] ?? DEFAULT_CAMERA, { isRotating, isDark });
    }
    fitFigure(figure, this.#width);
    const { layout } = figure;
    for (const [axis, range] of Object.entries(state.ranges[this.id] ?? {})) layout[axis].range = [...range];
    layout.dragmode = this.isZoomable && ["zoom", "pan"].includes(this.dragMode) && this.dragMode;
    // A tap selects and names a sample; a tooltip would stay, and cover the label.
    if (isTouchScreen && this.hasSamples && !layout.annotations.some(({ axref }) => axref)) layout.hovermode = false;
    return figure;
  }

  // Before the first drawing, which would otherwise move the content below it.
  reserveHeight() {
    this.chart.style.minHeight = `${this.#buildFigure().layout.height}px`;
  }

  // Plotly returns promises, but has drawn an SVG chart by the time that it does.
  render() {
    this.#renderedKey = this.#getKey();
    const isDark = state.isDark && !state.isPrinting;
    const figure = this.#buildFigure({ isDark, withSamples: true });
    const { chart } = this;
    const { data, layout } = figure;
    const selectedRows = new Set(state.selectedRows);
    const selected = figure.samples.filter(({ row }) => selectedRows.has(row));
    const isZoomed = Boolean(state.ranges[this.id]);
    data.push(...buildSelectionTraces(selected, layout.font.color));
    this.element.querySelector("figcaption span").textContent = figure.caption;
    this.samples = figure.samples;
    chart.style.minHeight = "";
    chart.classList.toggle("is-selecting", this.isSelecting);
    Plotly.react(chart, data, layout, PLOTLY_CONFIG);
    if (state.rotatingId === this.id) return;
    const labels = buildLabelAnnotations(chart, figure, { selected, isZoomed, isDark });
    if (labels.length) Plotly.relayout(chart, { annotations: [...layout.annotations, ...labels] });
  }
}
