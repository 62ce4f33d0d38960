// The samples that the page can name, and where they lie in a figure.

import { sampleTable } from "./data.js";

const tableIndices = new Map(Array.from(sampleTable?.rows ?? [], (row, index) => [row, index]));

// The index of a sample's entries in `sampleTable`.
export function getTableIndex(row) {
  return tableIndices.get(row);
}

export function getSampleName(row) {
  return sampleTable?.names[getTableIndex(row)];
}

// Every nameable sample of every panel: { row, panel, x, y, z, group, isDrawn }.
export function listSamples({ data, positions }) {
  const samples = [];
  for (const trace of data) {
    const panel = trace.xaxis?.slice(1) ?? "";
    trace.meta?.rows?.forEach((row, index) => {
      if (!tableIndices.has(row)) return;
      const [x, y, z] = [trace.x[index], trace.y[index], trace.z?.[index]];
      samples.push({ row, panel, x, y, z, group: trace.legendgroup, isDrawn: true });
    });
  }
  for (const { panel, columns, codes, groups } of positions) {
    const drawnRows = new Set(samples.filter((sample) => sample.panel === panel).map(({ row }) => row));
    columns[0].forEach((x, index) => {
      const row = sampleTable.rows[index];
      if (drawnRows.has(row)) return;
      const [y, z] = [columns[1][index], columns[2]?.[index]];
      samples.push({ row, panel, x, y, z, group: groups[codes?.[index]], isDrawn: false });
    });
  }
  return samples;
}

// Maps a point of a drawn chart to pixels from the top left of its panel.
export function toPixels(chart, { panel, x, y }) {
  const layout = chart._fullLayout;
  return [layout[`xaxis${panel}`].d2p(x), layout[`yaxis${panel}`].d2p(y)];
}

export function getPanelBox(chart, panel) {
  const { [`xaxis${panel}`]: x, [`yaxis${panel}`]: y } = chart._fullLayout;
  return { left: x._offset, top: y._offset, width: x._length, height: y._length };
}

// Maps a pointer event to pixels from the top left of a panel.
export function locateEvent(chart, panel, { clientX, clientY }) {
  const origin = chart.querySelector(".main-svg").getBoundingClientRect();
  const { left, top } = getPanelBox(chart, panel);
  return [clientX - origin.left - left, clientY - origin.top - top];
}

export function isInView(chart, point) {
  const [x, y] = toPixels(chart, point);
  const { width, height } = getPanelBox(chart, point.panel);
  return x >= 0 && x <= width && y >= 0 && y <= height;
}
