// Labels are placed in the browser, which alone knows the reader's width, zoom and font.
// The method is that of label_placement.py: each takes the cheapest candidate around its point.

import { settings } from "./data.js";
import { getPanelBox, toPixels } from "./samples.js";
import { measureMarkup } from "./text.js";

const MAX_OBSTACLES = 600;
const DISTANCE_SCALE = 1.4; // from points to pixels

function areClose(a, b, [xTolerance, yTolerance]) {
  return Math.abs(a[0] - b[0]) < xTolerance && Math.abs(a[1] - b[1]) < yTolerance;
}

// The distance from a point to a label's box.
function getSeparation([x, y], center, radii) {
  return Math.hypot(Math.max(Math.abs(x - center[0]) - radii[0], 0), Math.max(Math.abs(y - center[1]) - radii[1], 0));
}

// The pixels of the drawn points, and of the arrows' shafts.
function findObstacles(chart, panel) {
  const toPanelPixels = (x, y) => toPixels(chart, { panel, x, y });
  const points = chart._fullData
    .filter(({ visible, mode, xaxis }) => visible === true && mode === "markers" && xaxis === `x${panel}`)
    .filter(({ marker }) => marker.opacity)
    .flatMap(({ x, y }) => Array.from(x, (_, index) => toPanelPixels(x[index], y[index])));
  const shafts = (chart.layout.annotations ?? [])
    .filter(({ axref }) => axref === `x${panel}`)
    .flatMap(({ x, y }) => Array.from({ length: 20 }, (_, i) => toPanelPixels((x * i) / 20, (y * i) / 20)));
  return { points, shafts };
}

function listCandidates(label, { anchors, points, obstacles, box, origin }) {
  const { labelDistances, labelDirectionCount } = settings;
  const { anchor, radii } = label;
  const pad = (margin) => radii.map((radius) => radius + margin);
  const otherAnchors = anchors.filter((other) => other !== anchor);
  const neighbors = points.filter(
    (point) => areClose(point, anchor, [2 * radii[0] + 20, 40]) && !areClose(point, anchor, [0.01, 0.01]),
  );
  const outwardAngle = Math.atan2(anchor[1] - origin[1], anchor[0] - origin[0]);
  const boxCenter = [box.width / 2, box.height / 2];
  return labelDistances.flatMap((distance, ring) =>
    Array.from({ length: labelDirectionCount }, (_, step) => {
      const angle = (2 * Math.PI * step) / labelDirectionCount;
      const direction = [Math.cos(angle), Math.sin(angle)];
      const offset = direction.map(
        (value, k) => DISTANCE_SCALE * distance * value + Math.max(-1, Math.min(1, 2 * value)) * radii[k],
      );
      const center = [anchor[0] + offset[0], anchor[1] + offset[1]];
      const countNear = (others, tolerance) => others.reduce((sum, at) => sum + areClose(center, at, tolerance), 0);
      let cost = distance + 2 * Math.abs(direction[1]);
      cost += 15 * countNear(otherAnchors, pad(6)) + 14 * Math.sqrt(countNear(obstacles, pad(3)));
      const separation = getSeparation(anchor, center, radii);
      if (otherAnchors.some((other) => getSeparation(other, center, radii) < separation - 1)) cost += 30;
      if (label.outward) cost -= 4 * Math.cos(angle - outwardAngle);
      if (!areClose(center, boxCenter, [boxCenter[0] - radii[0], boxCenter[1] - radii[1]])) cost += 5000;
      // The first ring has no leader line, so there a label must be nearest to its point.
      if (!ring && (label.isSelected || countNear(neighbors, pad(DISTANCE_SCALE * distance + 2)))) cost = Infinity;
      const getLeaderPoint = (fraction) => anchor.map((at, k) => at + fraction * DISTANCE_SCALE * distance * direction[k]);
      return { offset, center, radii, cost, leaderPoints: [0.35, 0.7].map(getLeaderPoint), hasLeader: ring > 0 };
    }),
  );
}

function overlap(a, b) {
  return areClose(a.center, b.center, [a.radii[0] + b.radii[0], a.radii[1] + b.radii[1]]);
}

function getConflictCost(a, b) {
  const countCrossings = ({ leaderPoints }, { center, radii }) =>
    areClose(leaderPoints[0], center, radii) + areClose(leaderPoints[1], center, radii);
  return 1000 * overlap(a, b) + 30 * (countCrossings(a, b) + countCrossings(b, a));
}

// The `offset` in pixels of each label of one panel, and whether it `hasLeader`.
export function placeLabels(chart, panel, labels, font) {
  const { points, shafts } = findObstacles(chart, panel);
  const anchors = labels.map((label) => toPixels(chart, label));
  const step = Math.ceil(points.length / MAX_OBSTACLES);
  const obstacles = [...points.filter((_, index) => index % step === 0), ...shafts];
  const origin = labels.some(({ outward }) => outward) ? toPixels(chart, { panel, x: 0, y: 0 }) : [0, 0];
  const context = { anchors, points: [...points, ...anchors], obstacles, origin, box: getPanelBox(chart, panel) };
  const candidates = labels.map(({ text, outward, isSelected }, index) => {
    const radii = [measureMarkup(text, font) / 2 + 2, 0.68 * font.size];
    return listCandidates({ anchor: anchors[index], radii, outward, isSelected }, context);
  });
  const chosen = [];
  for (let sweep = 0; sweep < 3; sweep++) {
    candidates.forEach((options, index) => {
      const others = chosen.filter((_, other) => other !== index);
      const costs = options.map((option) => others.reduce((sum, o) => sum + getConflictCost(option, o), option.cost));
      chosen[index] = options[costs.indexOf(Math.min(...costs))];
    });
  }
  return chosen;
}
