// The page stores each pair of components once; this exchanges a map's axes.

function swap(object, first, second) {
  [object[first], object[second]] = [object[second], object[first]];
}

function transposeGrid(rows) {
  return Array.from(rows[0], (_, column) => Uint8Array.from(rows, (row) => row[column]));
}

export function transposeFigure({ data, layout, labels, positions, size }) {
  for (const trace of data) {
    swap(trace, "x", "y");
    trace.hovertemplate &&= trace.hovertemplate.replace(/%\{([xy]):/g, (_, a) => `%{${a === "x" ? "y" : "x"}:`);
    if (!trace.z) continue;
    swap(trace, "x0", "y0");
    swap(trace, "dx", "dy");
    trace.z = transposeGrid(trace.z);
    for (const layer of trace.meta.layers) layer.levels = transposeGrid(layer.levels);
  }
  for (const label of labels) swap(label, "x", "y");
  for (const { columns } of positions) columns.reverse();
  const { xaxis, yaxis } = layout;
  for (const key of ["title", "range"]) [xaxis[key], yaxis[key]] = [yaxis[key], xaxis[key]];
  swap(size, "width", "height");
}
