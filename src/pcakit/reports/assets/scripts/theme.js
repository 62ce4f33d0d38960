// The dark theme of a figure.

import { settings } from "./data.js";

const DARK_LABEL_BACKGROUND = "rgba(21,24,28,0.6)";

export function getThemeColor(color, isDark) {
  return (isDark && settings.darkColors[color]) || color;
}

export function getLabelStyle(isDark) {
  const style = settings.labelStyle;
  const bgcolor = isDark ? DARK_LABEL_BACKGROUND : style.bgcolor;
  return { ...style, bgcolor, arrowcolor: getThemeColor(style.arrowcolor, isDark) };
}

// Arrays of colours stay: they are those of text on a heat map's cells.
function darkenColors(node) {
  for (const [key, value] of Object.entries(node)) {
    if (key.endsWith("color") && typeof value === "string") node[key] = getThemeColor(value, true);
    else if (value?.constructor === Object && key !== "meta") darkenColors(value);
  }
}

// Pale shades would stand out on a dark background, so sparse cells become translucent instead.
function darkenDensity(trace) {
  const shadeCount = trace.zmax / trace.meta.layers.length;
  trace.colorscale = trace.colorscale.map(([position, color], code, scale) => {
    if (!code) return [position, color];
    const fullColor = getThemeColor(scale[Math.ceil(code / shadeCount) * shadeCount][1], true);
    const channels = fullColor.match(/\w\w/g).map((digits) => parseInt(digits, 16));
    return [position, `rgba(${channels},${0.35 + (0.65 * ((code - 1) % shadeCount)) / (shadeCount - 1)})`];
  });
}

export function applyDarkTheme({ data, layout, labels }) {
  for (const node of [layout, ...data, ...labels, ...layout.annotations, ...layout.shapes]) darkenColors(node);
  for (const trace of data) if (trace.meta?.layers?.length) darkenDensity(trace);
}
