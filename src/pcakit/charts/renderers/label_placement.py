"""Positions for labels at which they overlap no other label and few points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcakit.charts.chart import Arrows, Chart, Labels, Points, Span, get_coordinates
from pcakit.charts.text import estimate_text_width
from pcakit.runtime.arrays import Array

DISTANCES = (4.0, 11.0, 18.0, 28.0, 40.0, 55.0, 75.0, 100.0, 130.0)  # from a point to its label
DIRECTION_COUNT = 16
MAX_OBSTACLES = 600
MAX_OPTIMIZED_LABELS = 300  # the search is quadratic; further labels go right of their points


class PlacedLabel(NamedTuple):
    text: str
    color: str
    anchor: tuple[float, ...]  # in data coordinates
    offset: Span  # from the anchor to the label's centre, in points
    leader: Span  # from the anchor to the end of the leader line; zero where there is none


def place_labels(
    chart: Chart, project: Callable[..., Array], area: Array, font_size: float
) -> list[PlacedLabel]:
    """`project` maps data coordinates to points from the lower left of a plot of size `area`."""
    marks = [mark for mark in chart.get_marks(Labels) if len(mark.x)]
    if not marks:
        return []
    labels = [
        (mark, text, tuple(map(float, anchor)))
        for mark in marks
        for text, *anchor in zip(mark.texts, *get_coordinates(mark), strict=True)
    ]
    anchors = np.vstack([project(*get_coordinates(mark)) for mark in marks])
    drawn = [project(*get_coordinates(mark)) for mark in chart.get_marks(Points) if len(mark.x)]
    points, steps = np.vstack([anchors, *drawn]), np.linspace(0, 1, 20)
    shafts = [
        project(np.outer(arrows.x, steps).ravel(), np.outer(arrows.y, steps).ravel())
        for arrows in chart.get_marks(Arrows)
    ]
    outward = anchors - project(*np.zeros((3 if chart.z else 2, 1)))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True) + 1e-9
    preferences = outward * [[mark.outward] for mark, _, _ in labels]
    sizes = np.array(
        [(estimate_text_width(text, font_size), 1.2 * font_size) for _, text, _ in labels]
    )
    offsets, leaders = sizes * [0.5, 0] + [DISTANCES[0], 0], np.zeros_like(sizes)
    first = slice(MAX_OPTIMIZED_LABELS)
    offsets[first], leaders[first] = _optimize_offsets(
        anchors[first], sizes[first], preferences[first], points, np.vstack([points, *shafts]), area
    )
    return [
        PlacedLabel(text, mark.color, anchor, tuple(offset), tuple(leader))
        for (mark, text, anchor), offset, leader in zip(
            labels, offsets.tolist(), leaders.tolist(), strict=True
        )
    ]


def _optimize_offsets(
    anchors: Array, sizes: Array, preferences: Array, points: Array, obstacles: Array, area: Array
) -> tuple[Array, Array]:
    """Each label takes the cheapest candidate on rings around its anchor. Beyond the first ring
    it has a leader line; so a candidate on that ring must be nearest to its anchor."""
    angles = np.arange(DIRECTION_COUNT) * 2 * np.pi / DIRECTION_COUNT
    directions = np.tile(np.column_stack([np.cos(angles), np.sin(angles)]), (len(DISTANCES), 1))
    distances = np.repeat(DISTANCES, DIRECTION_COUNT)
    leaders = directions * distances[:, None]
    obstacles = obstacles[:: len(obstacles) // MAX_OBSTACLES + 1]
    radii = sizes[:, None] / 2
    centers = anchors[:, None] + leaders + np.clip(directions * 2, -1, 1) * radii
    is_outside = np.maximum(radii - centers, centers + radii - area).max(axis=2) > 0
    costs = distances + 2 * np.abs(directions[:, 1]) - 4 * preferences @ directions.T
    costs += 5000 * is_outside
    for label, (candidates, radius) in enumerate(zip(centers, sizes / 2, strict=True)):
        separations = np.hypot(*np.maximum(np.abs(candidates[:, None] - anchors) - radius, 0).T)
        # Even with a leader line, a label that is nearer to another's point is easily misread.
        costs[label] += 30 * (separations < separations[label] - 1).any(axis=0)
        costs[label] += 15 * (np.delete(separations, label, axis=0) < 5).sum(axis=0)
        costs[label] += 14 * np.sqrt(_are_close(candidates, obstacles, radius + 2.5).sum(axis=1))
        other_points = points[np.abs(points - anchors[label]).max(axis=1) > 1e-6]
        is_ambiguous = _are_close(
            candidates[:DIRECTION_COUNT], other_points, radius + DISTANCES[0] + 1
        )
        costs[label, :DIRECTION_COUNT] += 1e5 * is_ambiguous.any(axis=1)

    chosen = costs.argmin(axis=1)
    labels = np.arange(len(anchors))
    for sweep in range(3):  # in the first sweep a label avoids only those before it
        for label in range(len(anchors)):
            others = labels[:label] if sweep == 0 else labels[labels != label]
            occupied = centers[others, chosen[others]]
            overlaps = _are_close(centers[label], occupied, (sizes[others] + sizes[label]) / 2 + 1)
            penalties = 1000 * overlaps.sum(axis=1)
            for fraction in (0.35, 0.7):  # points on the leader lines, which no label should cover
                crosses = _are_close(
                    anchors[label] + leaders * fraction, occupied, sizes[others] / 2
                )
                other_leaders = anchors[others] + leaders[chosen[others]] * fraction
                covers = _are_close(centers[label], other_leaders, sizes[label] / 2)
                penalties += 30 * (crosses.sum(axis=1) + covers.sum(axis=1))
            chosen[label] = np.argmin(costs[label] + penalties)
    has_leader = chosen[:, None] >= DIRECTION_COUNT
    return centers[labels, chosen] - anchors, leaders[chosen] * has_leader


def _are_close(points: Array, others: Array, tolerance: Array) -> Array:
    """points × others: whether they differ by less than `tolerance` in both x and y."""
    is_close = np.abs(points[:, :1] - others[:, 0]) < tolerance[..., 0]
    return is_close & (np.abs(points[:, 1:] - others[:, 1]) < tolerance[..., 1])
