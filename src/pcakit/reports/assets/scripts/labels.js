// Which points are named: the figure's own choice, the selection, and more when zoomed in.

import { placeLabels } from "./label-placement.js";
import { getPanelBox, getSampleName, isInView, toPixels } from "./samples.js";
import { escapeMarkup } from "./text.js";
import { getLabelStyle } from "./theme.js";

const MAX_SELECTED_LABELS = 10;
const MAX_LABEL_LENGTH = 40;
const PIXELS_PER_LABEL = 5500; // of a zoomed panel's area

function createLabel(sample, color) {
  const characters = [...getSampleName(sample.row)];
  const isLong = characters.length > MAX_LABEL_LENGTH;
  const shown = isLong ? [...characters.slice(0, 24), "…", ...characters.slice(-15)] : characters;
  return { ...sample, color, text: escapeMarkup(shown.join("")) };
}

// Samples in view, as many as fit. Where they are more, at most one in each cell of a grid comes
// first, so that the names spread over the view.
function selectZoomedSamples(chart, samples) {
  return [...Map.groupBy(samples, ({ panel }) => panel)].flatMap(([panel, members]) => {
    const { width, height } = getPanelBox(chart, panel);
    const side = Math.sqrt(PIXELS_PER_LABEL);
    const getCell = (sample) => String(toPixels(chart, sample).map((pixel) => Math.floor(pixel / side)));
    const cells = [...Map.groupBy(members.filter((sample) => isInView(chart, sample)), getCell).values()];
    const ordered = [...cells.map((cell) => cell[0]), ...cells.flatMap((cell) => cell.slice(1))];
    const maxCount = Math.max(Math.round((width * height) / PIXELS_PER_LABEL), 4);
    return ordered.slice(0, ordered.length <= maxCount ? maxCount : Math.min(maxCount, Math.max(cells.length, 15)));
  });
}

function selectLabels(chart, figure, { selected, isZoomed }) {
  const color = figure.layout.font.color;
  const isNamed = new Set(selected.map(({ row }) => row)).size <= MAX_SELECTED_LABELS;
  const labels = [
    ...(isNamed ? selected : []).map((sample) => ({ ...createLabel(sample, color), isSelected: true })),
    ...figure.labels,
    ...(isZoomed ? selectZoomedSamples(chart, figure.samples) : []).map((sample) => createLabel(sample, color)),
  ].filter((label) => isInView(chart, label));
  const byPoint = Map.groupBy(labels, (label) => (label.row === undefined ? label : `${label.panel} ${label.row}`));
  return [...byPoint.values()].map(([first]) => first);
}

// Plotly annotations for a chart that is already drawn at its final size.
export function buildLabelAnnotations(chart, figure, view) {
  const style = getLabelStyle(view.isDark);
  const font = { family: figure.layout.font.family, size: figure.labelSize };
  const byPanel = Map.groupBy(selectLabels(chart, figure, view), ({ panel }) => panel);
  return [...byPanel].flatMap(([panel, labels]) =>
    placeLabels(chart, panel, labels, font).map(({ offset, hasLeader }, index) => {
      const { x, y, text, color, isSelected, isDrawn } = labels[index];
      const position = { x, y, xref: `x${panel}`, yref: `y${panel}`, ax: offset[0], ay: offset[1] };
      const annotation = { ...style, ...position, name: "label", text, font: { ...font, color } };
      if (isSelected) return { ...annotation, bgcolor: figure.layout.paper_bgcolor, bordercolor: color, borderpad: 1, standoff: 8 };
      if (isDrawn === false) return { ...annotation, arrowhead: 6, standoff: 0 }; // the head marks the sample
      return hasLeader ? annotation : { ...annotation, arrowcolor: "rgba(0,0,0,0)" };
    }),
  );
}
