"""Colours that readers with any common colour vision deficiency can distinguish."""

from collections.abc import Sequence

import numpy as np

# Okabe and Ito's set without its yellow, then three of Paul Tol's muted colours.
BLUE, ORANGE, GREEN = "#0072b2", "#e69f00", "#009e73"
PINK, SKY, RED = "#cc79a7", "#56b4e9", "#d55e00"
INDIGO, OLIVE, WINE = "#332288", "#999933", "#882255"
GROUP_COLORS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INDIGO, OLIVE, WINE)
SYMBOLS = ("circle", "triangle-up", "square", "diamond", "triangle-down", "cross", "x")
MAX_GROUPS = len(GROUP_COLORS) * len(SYMBOLS)

INK, CHARCOAL, SLATE, GRAY = "#222222", "#3d4650", "#666666", "#8c8c8c"
PALE, WHITE = "#c8cdd2", "#ffffff"
VIRIDIS = ("#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#e5e419")
DIVERGING = ("#a33f00", "#eda673", WHITE, "#7ab4d8", "#00568a")
BLUES = (WHITE, "#7ab4d8", "#00568a")
DENSITY = ("#b3d1e6", "#5ba3cf", "#1565a0")  # a single sample is visible, and so are arrows on top

# What a page substitutes on a dark background.
DARK_COLORS = {
    INK: "#e6e9ec",
    CHARCOAL: "#d5dbe1",
    SLATE: "#a9b0b7",
    PALE: "#59626c",
    WHITE: "#15181c",
    BLUE: "#2f8fd0",
    SKY: "#a3dafa",
    INDIGO: "#9183f0",
    WINE: "#c9497f",
}


class UserColor(str):
    """A colour that the caller chose, which Matplotlib's colour cycle must not replace."""


def get_group_style(index: int) -> tuple[str, str]:
    """A colour and a symbol. The cycle lengths are coprime, so `MAX_GROUPS` pairs are distinct."""
    return GROUP_COLORS[index % len(GROUP_COLORS)], SYMBOLS[index % len(SYMBOLS)]


def interpolate_color(colors: Sequence[str], fraction: float) -> str:
    """The colour at `fraction`, from 0 to 1, of a scale through evenly spaced `colors`."""
    position = min(max(float(fraction), 0), 1) * (len(colors) - 1)
    index = min(int(position), len(colors) - 2)
    channels = zip(*(bytes.fromhex(color[1:]) for color in colors[index : index + 2]), strict=True)
    return "#" + bytes(round(a + (b - a) * (position - index)) for a, b in channels).hex()


def build_shades(colors: Sequence[str], shade_count: int) -> list[str]:
    """`shade_count` shades of each colour, from light to full."""
    strengths = np.linspace(0.3, 1, shade_count)
    return [interpolate_color((WHITE, color), value) for color in colors for value in strengths]


def choose_text_color(background: str) -> str:
    red, green, blue = bytes.fromhex(background[1:])
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else WHITE
