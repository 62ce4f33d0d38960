// The one view state. Gestures update it, and everything on screen is drawn from it.

export const DEFAULT_CAMERA = { azimuth: -0.96, elevation: 0.38 };
export const isEmbedded = frameElement !== null; // by a page of the same origin
export const isTouchScreen = matchMedia("(pointer: coarse)").matches;

export const state = {
  views: {}, // by figure id: the chosen { x, y, color }
  ranges: {}, // by figure id: the zoomed range of each axis
  cameras: {}, // by figure id: the direction of a 3-D view
  dragModes: {}, // by figure id: "zoom", "pan", "select", "lasso" or "scroll"
  rotatingId: null, // the figure that is being rotated
  hiddenGroups: [], // legend groups, in every chart
  selectedRows: [],
  isDark: false,
  isPrinting: false,
};

const listeners = [];

export function subscribe(listener) {
  listeners.push(listener);
}

export function updateState(changes) {
  Object.assign(state, changes);
  for (const listener of listeners) listener(changes);
}

// Sets one figure's entry in a member of the state; `undefined` restores its default.
export function updateFigureState(member, id, value) {
  updateState({ [member]: { ...state[member], [id]: value } });
}

export function toggleItem(items, item) {
  return items.includes(item) ? items.filter((other) => other !== item) : [...items, item];
}
