// Fits a figure into the width that it has. Nothing is cut off, and nothing scrolls.
// The margins are computed here, as Plotly redraws the whole chart each time that it widens one.

import { breakInTwo, measureMarkup } from "./text.js";

const NARROW_WIDTH = 520;
const MAX_SIDE_LEGEND_ENTRIES = 20;
const MAX_PLOT_HEIGHT = 520;
const MIN_CELL_WIDTH_WITH_TEXT = 36;
const LEGEND_SYMBOL_WIDTH = 46;

function getMaxWidth(markups, font) {
  return Math.max(0, ...markups.map((markup) => measureMarkup(markup, font)));
}

function hasRowNames({ yaxis }) {
  return yaxis.fixedrange && yaxis.ticktext;
}

function getAxisMargins({ xaxis, yaxis, yaxis99, font }) {
  if (xaxis.visible === false) return { l: 4, r: 4, t: 4, b: 4 };
  const tickWidth = yaxis.ticktext ? getMaxWidth(yaxis.ticktext, font) : 3 * font.size;
  const left = tickWidth + 14 + (yaxis.title.text ? 2 * font.size : 0);
  const bottom = (xaxis.type === "date" ? 5.5 : 4.3) * font.size;
  return { l: left, r: yaxis99 ? 5.5 * font.size : 14, t: 22, b: bottom };
}

function getColorBarWidth({ coloraxis, font }) {
  if (!coloraxis) return 0;
  return Math.max(getMaxWidth(coloraxis.colorbar.ticktext ?? [], font), 3 * font.size) + 5.2 * font.size;
}

// The height of a horizontal legend: one row if that fits, and else rows of equal columns.
function getLegendHeight(names, { legend, font, width }) {
  const widths = names.map((name) => measureMarkup(name, font) + LEGEND_SYMBOL_WIDTH);
  const fitsOneRow = widths.reduce((sum, value) => sum + value) < width - 20;
  const columnCount = fitsOneRow ? names.length : Math.max(Math.floor((width - 20) / Math.max(...widths)), 1);
  const rows = Map.groupBy(names, (_, index) => Math.floor(index / columnCount));
  const lineCounts = [...rows.values()].map((row) => Math.max(...row.map((name) => name.split("<br>").length)));
  const rowHeights = lineCounts.map((count) => Math.max(1.3 * font.size * count, 16) + 3);
  return rowHeights.reduce((sum, value) => sum + value, 20) + (legend.title.text ? 1.6 * font.size : 0);
}

// Rows of names keep their height; names that would take most of the width get two lines.
function wrapRowNames({ layout, size }) {
  const { yaxis, font } = layout;
  const isLong = (name) => measureMarkup(name, font) > 0.42 * layout.width;
  if (!yaxis.ticktext.some(isLong)) return;
  yaxis.ticktext = yaxis.ticktext.map((name) => (isLong(name) ? breakInTwo(name) : name));
  size.height = Math.max(size.height, 2.8 * font.size * yaxis.ticktext.length);
}

// Where the cells need the width, the colour bar moves above them and their numbers go.
function fitCells(figure, columnCount) {
  const { layout, size } = figure;
  const { margin, xaxis } = layout;
  const getCellWidth = () => Math.min(layout.width - margin.l - margin.r, size.width) / columnCount;
  if (getCellWidth() < 48 || size.height < 110) {
    const position = { orientation: "h", y: 1, yanchor: "bottom", x: 1, xanchor: "right", xpad: 0, ypad: 6 };
    const length = Math.min(240, margin.l + size.width - 20, layout.width - 30);
    Object.assign(layout.coloraxis.colorbar, position, { lenmode: "pixels", len: length, thickness: 8, nticks: 5 });
    Object.assign(margin, { t: 50, r: 14 });
  }
  const cellWidth = getCellWidth();
  if (cellWidth < 56) xaxis.tickfont = { size: 10 };
  if (cellWidth < 46) xaxis.ticktext = xaxis.ticktext.map((name) => name.split("<br>")[0]);
  xaxis.tickangle = cellWidth < 28 ? -90 : 0;
  if (cellWidth < MIN_CELL_WIDTH_WITH_TEXT) figure.data = figure.data.filter(({ mode }) => mode !== "text");
}

function shrinkForPhone({ data, layout }) {
  for (const { marker } of data) if (typeof marker?.size === "number") marker.size *= 0.8;
  Object.assign(layout.coloraxis?.colorbar ?? {}, { thickness: 7, xpad: 3 });
  if (!layout.xaxis2) return;
  // The axis titles of a grid's small panels would overlap.
  for (const [name, axis] of Object.entries(layout)) {
    if (/^[xy]axis/.test(name)) axis.title.text = axis.title.text.replace(/ \([^()]*%\)$/, "");
  }
}

function getPlotSize({ layout, size }) {
  const maxWidth = layout.width - layout.margin.l - layout.margin.r;
  if (hasRowNames(layout)) return [Math.min(maxWidth, size.width), size.height];
  const scale = Math.min(maxWidth / size.width, 1.25, Math.max(MAX_PLOT_HEIGHT / size.height, 1));
  if (layout.yaxis.scaleanchor) return [size.width * scale, size.height * scale];
  const isCurve = size.width > 2 * size.height;
  return [isCurve ? maxWidth : size.width * scale, size.height * Math.max(scale, layout.xaxis2 ? 1 : 0.8)];
}

export function fitFigure(figure, width) {
  const { data, layout } = figure;
  const isNarrow = width < NARROW_WIDTH;
  Object.assign(layout, { width, minreducedheight: 10 });
  layout.font.size = isNarrow ? 10 : 12;
  figure.labelSize = isNarrow ? 9.5 : 11;
  if (isNarrow) shrinkForPhone(figure);
  if (hasRowNames(layout)) wrapRowNames(figure);
  const margin = (layout.margin = getAxisMargins(layout));
  margin.r += getColorBarWidth(layout);
  const cells = data.find(({ xgap }) => xgap);
  if (cells) fitCells(figure, cells.z[0].length);

  const { legend, font } = layout;
  const names = data.filter(({ showlegend }) => showlegend).map(({ name }) => name);
  const sideWidth = Math.max(getMaxWidth(names, font) + LEGEND_SYMBOL_WIDTH, 1.2 * measureMarkup(legend.title.text, font));
  const isRightSideTaken = layout.coloraxis || layout.yaxis99;
  const isLegendBelow = isNarrow || isRightSideTaken || names.length > MAX_SIDE_LEGEND_ENTRIES || sideWidth > 0.22 * width;
  legend.traceorder = "normal";
  if (names.length && !isLegendBelow) margin.r += sideWidth + 16;
  const [plotWidth, plotHeight] = getPlotSize(figure);
  if (names.length && isLegendBelow) {
    const corner = { x: (4 - margin.l) / plotWidth, y: -(margin.b + 2) / plotHeight };
    Object.assign(legend, corner, { xanchor: "left", yanchor: "top", orientation: "h", maxheight: 2000 });
    legend.title.side = "top";
    margin.b += getLegendHeight(names, layout);
    margin.r = width - margin.l - plotWidth;
  }
  layout.width = Math.round(margin.l + plotWidth + margin.r);
  layout.height = Math.round(margin.t + plotHeight + margin.b);
}
