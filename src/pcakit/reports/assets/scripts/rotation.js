// Rotating a 3-D view with a pointer or the arrow keys.

import { DEFAULT_CAMERA, state, updateState } from "./state.js";

const PIXELS_PER_RADIAN = 120;
const KEY_STEPS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

function rotateView(id, dx, dy) {
  const { azimuth, elevation } = state.cameras[id] ?? DEFAULT_CAMERA;
  const camera = {
    azimuth: azimuth - dx / PIXELS_PER_RADIAN,
    elevation: Math.max(0.05, Math.min(1.4, elevation + dy / PIXELS_PER_RADIAN)),
  };
  updateState({ cameras: { ...state.cameras, [id]: camera }, rotatingId: id });
}

export function bindRotation({ id, chart }) {
  let lastEvent = null;
  const stopRotating = () => {
    lastEvent = null;
    if (state.rotatingId === id) updateState({ rotatingId: null });
  };
  chart.classList.add("rotatable");
  chart.tabIndex = 0;
  chart.addEventListener("pointerdown", (event) => {
    if (!event.button && !event.target.closest(".legend")) lastEvent = event;
  });
  addEventListener("pointermove", (event) => {
    if (!lastEvent) return;
    const [dx, dy] = [event.clientX - lastEvent.clientX, event.clientY - lastEvent.clientY];
    if (state.rotatingId !== id && Math.hypot(dx, dy) < 4) return; // so far, a click
    rotateView(id, dx, dy);
    lastEvent = event;
  });
  chart.addEventListener("keydown", (event) => {
    if (!(event.key in KEY_STEPS)) return;
    event.preventDefault();
    rotateView(id, ...KEY_STEPS[event.key]);
  });
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, stopRotating);
  for (const type of ["keyup", "blur"]) chart.addEventListener(type, stopRotating);
}
