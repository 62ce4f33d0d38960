// Hiding a group: its points, outlines, lines, labels and share of a density grid.

// Each cell takes the shade of its commonest visible group.
function redrawDensity(trace, hiddenGroups) {
  const { layers } = trace.meta;
  const shadeCount = trace.zmax / layers.length;
  const grid = layers[0].levels;
  const mergedCount = trace.z.length / grid.length; // layers can be coarser than the full grid
  const maxLevels = grid.map((row) => new Uint8Array(row.length));
  trace.z = grid.map((row) => new Uint8Array(row.length));
  layers.forEach(({ group, levels }, layerIndex) => {
    if (hiddenGroups.includes(group)) return;
    levels.forEach((row, i) =>
      row.forEach((level, j) => {
        if (level <= maxLevels[i][j]) return;
        maxLevels[i][j] = level;
        trace.z[i][j] = 1 + layerIndex * shadeCount + Math.round(((level - 1) / 254) * (shadeCount - 1));
      }),
    );
  });
  if (mergedCount === 1) return;
  for (const letter of "xy") {
    trace[`${letter}0`] += (trace[`d${letter}`] * (mergedCount - 1)) / 2;
    trace[`d${letter}`] *= mergedCount;
  }
}

export function hideGroups(figure, hiddenGroups) {
  const hiddenRows = new Set();
  const isHidden = (group) => hiddenGroups.includes(group);
  for (const trace of figure.data) {
    if (trace.meta?.layers?.some(({ group }) => isHidden(group))) redrawDensity(trace, hiddenGroups);
    if (!isHidden(trace.legendgroup)) continue;
    trace.visible = trace.showlegend ? "legendonly" : false;
    trace.meta?.rows?.forEach((row) => hiddenRows.add(row));
  }
  figure.layout.shapes = figure.layout.shapes.filter(({ legendgroup }) => !isHidden(legendgroup));
  figure.labels = figure.labels.filter(({ row, group }) => !hiddenRows.has(row) && !isHidden(group));
  figure.samples = figure.samples.filter(({ group }) => !isHidden(group));
}
