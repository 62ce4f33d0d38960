// A 3-D figure is projected here and drawn in 2-D. Plotly's 3-D charts need WebGL, which
// printers, headless browsers and many office machines lack.

import { getThemeColor } from "./theme.js";

const MAX_ROTATING_POINTS = 600; // drawn while the view moves
const LINE_BREAK = [NaN, NaN];
const GUIDE = { hoverinfo: "skip", showlegend: false };

function getTickValues([low, high]) {
  const minStep = (high - low) / 5;
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= minStep);
  const values = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) values.push(+(i * step).toPrecision(6));
  return values;
}

function toColumns(points) {
  return { x: points.map((point) => point[0]), y: points.map((point) => point[1]) };
}

// `project` maps [x, y, z] to [horizontal, vertical, nearness], in radii of the scene.
function createProjection(axes, { azimuth, elevation }) {
  const center = axes.map(({ range }) => (range[0] + range[1]) / 2);
  const radius = Math.hypot(...axes.map(({ range }) => range[1] - range[0])) / 2;
  const [sinA, cosA, sinE, cosE] = [azimuth, elevation].flatMap((angle) => [Math.sin(angle), Math.cos(angle)]);
  const project = (point) => {
    const [x, y, z] = point.map((value, k) => (value - center[k]) / radius);
    const forward = x * cosA + y * sinA;
    return [y * cosA - x * sinA, z * cosE - forward * sinE, forward * cosE + z * sinE];
  };
  return { project, center, towardsCamera: [cosA, sinA, sinE] };
}

// The three far walls with their grid, tick labels and axis titles.
function buildWalls(axes, { project, center, towardsCamera }, isDark) {
  const getCorner = (side) => axes.map(({ range }, k) => range[towardsCamera[k] > 0 ? side : 1 - side]);
  const [far, near] = [getCorner(0), getCorner(1)];
  const [grid, edges, ticks, annotations] = [[], [], [], []];
  axes.forEach((axis, k) => {
    const corners = [0, 1, 2].filter((j) => j !== k).map((j) => far.with(j, near[j]));
    const traceWalls = (value) => [corners[0], far, corners[1]].map((corner) => project(corner.with(k, value)));
    // Ticks run along a near edge of the floor, and up the left edge of the walls.
    const edge = k < 2 ? corners[0] : corners[+(project(corners[1])[0] < project(corners[0])[0])];
    const [start, end, middle] = [...axis.range, center[k]].map((value) => project(edge.with(k, value)));
    const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
    const length = Math.hypot(dx, dy);
    const outward = (Math.sign(middle[0] * dy - middle[1] * dx) || 1) / (length || 1);
    const offset = ([x, y], distance) => [x + distance * outward * dy, y - distance * outward * dx];
    for (const value of axis.range) edges.push(...traceWalls(value), LINE_BREAK);
    for (const value of getTickValues(axis.range)) {
      grid.push(...traceWalls(value), LINE_BREAK);
      const text = String(value).replace("-", "−");
      if (length > 0.4) ticks.push([...offset(project(edge.with(k, value)), 0.06), text]);
    }
    const [x, y] = offset(middle, 0.17);
    const textangle = k === 2 ? -90 : (-Math.atan(dy / dx) * 180) / Math.PI;
    annotations.push({ x, y, textangle, text: axis.title.text, showarrow: false });
  });
  const buildLines = (points, color) => ({ ...toColumns(points), ...GUIDE, mode: "lines", line: { color, width: 1 } });
  const tickText = { mode: "text", text: ticks.map((tick) => tick[2]), textfont: { size: 10 } };
  const traces = [
    buildLines(grid, "rgba(128,136,144,0.2)"),
    buildLines(edges, getThemeColor("#8c8c8c", isDark)),
    { ...toColumns(ticks), ...GUIDE, ...tickText },
  ];
  return { traces, annotations };
}

function getPoints({ x, y, z }) {
  return Array.from(x, (_, index) => [x[index], y[index], z[index]]);
}

// All groups in one trace, far points first: Plotly paints trace by trace.
function mergeByDepth(traces, project, isRotating) {
  const getValue = (value, index) => (typeof value === "object" ? value[index] : value);
  let points = traces.flatMap((trace) => {
    const template = trace.hovertemplate.replace(/%\{([xyz]):/g, (_, a) => `%{customdata[${"xyz".indexOf(a)}]:`);
    return getPoints(trace).map((xyz, index) => ({ trace, index, template, xyz, projected: project(xyz) }));
  });
  const step = isRotating ? Math.ceil(points.length / MAX_ROTATING_POINTS) : 1;
  points = points.filter((_, index) => index % step === 0).sort((a, b) => a.projected[2] - b.projected[2]);
  const gather = (getAttribute) => points.map(({ trace, index }) => getValue(getAttribute(trace), index));
  const marker = { ...traces[0].marker, coloraxis: traces.find(({ marker }) => marker.coloraxis)?.marker.coloraxis };
  for (const key of ["color", "size", "symbol"]) marker[key] = gather((trace) => trace.marker[key]);
  return {
    ...toColumns(points.map(({ projected }) => projected)),
    mode: "markers",
    showlegend: false,
    marker,
    customdata: points.map(({ xyz }) => xyz),
    hovertemplate: points.map(({ template }) => template),
    hovertext: gather((trace) => trace.hovertext),
    text: gather((trace) => trace.text),
  };
}

export function projectFigure(figure, camera, { isRotating, isDark }) {
  const { scene, ...layout } = figure.layout;
  const axes = [scene.xaxis, scene.yaxis, scene.zaxis];
  const projection = createProjection(axes, camera);
  const walls = buildWalls(axes, projection, isDark);
  const flatten = ({ z, ...trace }, points) => ({ ...trace, type: "scatter", ...toColumns(points) });
  const lines = figure.data.filter(({ mode }) => mode === "lines");
  const groups = figure.data.filter(({ mode }) => mode === "markers");
  const visible = groups.filter((trace) => trace.visible === undefined && trace.x[0] !== null);
  figure.data = [
    ...walls.traces,
    ...lines.map((trace) => flatten(trace, getPoints(trace).map(projection.project))),
    ...groups
      .filter(({ showlegend }) => showlegend)
      .map((trace) => flatten({ ...trace, marker: { ...trace.marker, size: 8 } }, [LINE_BREAK])),
    ...(visible.length ? [mergeByDepth(visible, projection.project, isRotating)] : []),
  ];
  for (const point of [...figure.labels, ...figure.samples]) {
    [point.x, point.y] = projection.project([point.x, point.y, point.z]);
  }
  const hiddenAxis = { visible: false, type: "linear", fixedrange: true, constrain: "domain" };
  layout.xaxis = { ...hiddenAxis, range: [-1.15, 1.05] };
  layout.yaxis = { ...hiddenAxis, range: [-1.05, 0.95], scaleanchor: "x" };
  figure.layout = { ...layout, annotations: walls.annotations };
}
