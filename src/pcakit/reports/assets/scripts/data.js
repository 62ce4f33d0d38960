// The JSON that page_data.py embeds.

const ARRAY_TYPES = { u1: Uint8Array, u2: Uint16Array, u4: Uint32Array, f4: Float32Array, f8: Float64Array };
const payload = JSON.parse(document.getElementById("page-data").textContent);
const decodedPool = [];

function decodeArray({ dtype, shape, base64 }) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  const values = new ARRAY_TYPES[dtype](bytes.buffer);
  if (shape.length === 1) return values;
  const [rowCount, width] = shape;
  return Array.from({ length: rowCount }, (_, row) => values.subarray(row * width, (row + 1) * width));
}

function getPooled(index) {
  const entry = payload.pool[index];
  return (decodedPool[index] ??= entry.base64 === undefined ? entry : decodeArray(entry));
}

// A deep copy, as Plotly writes into its input. Pooled arrays are shared: never modify them.
function resolve(value) {
  const reviver = (_, item) => (item?.pooled === undefined ? item : getPooled(item.pooled));
  return JSON.parse(JSON.stringify(value), reviver);
}

export const settings = payload.settings;
export const sampleTable = resolve(payload.samples);
if (sampleTable) sampleTable.rows ??= Uint32Array.from(sampleTable.names.keys()); // it has every sample

// A figure has Plotly's `data` and `layout`; its `labels`, `caption` and plot `size`; and the
// `positions` of samples that a density grid stands for.
export function loadFigure(name) {
  return { ...resolve(payload.charts[name]), positions: resolve(payload.positions[name]) };
}
