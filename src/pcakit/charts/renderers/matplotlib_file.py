"""A drawing as the bytes of an image file, independent of the user's Matplotlib settings."""

import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from pcakit.charts.chart import Drawing
from pcakit.charts.renderers.fonts import DEFAULT_FAMILY, find_fallback_families
from pcakit.charts.renderers.matplotlib_figure import draw_figure

DPI = 200
# Text stays text, and the same chart gives the same bytes.
SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pcakit",
    "figure.dpi": DPI,
    "text.hinting": "no_hinting",  # slow, and invisible at this resolution
}
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def render_image(drawing: Drawing, file_format: str) -> bytes:
    """`file_format` is "png", "svg" or "pdf"."""
    file = io.BytesIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # no installed font has that character
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(SETTINGS)
        figure = draw_figure(drawing, Figure())
        if file_format == "png":
            canvas = FigureCanvasAgg(figure)
            canvas.draw()
            # `savefig` would keep an alpha channel, which is slower to encode.
            image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
            image.save(file, "png", dpi=(DPI, DPI), compress_level=3)
        else:
            # Type 42, which journals ask for, cannot embed the OpenType fonts of many scripts.
            has_fallback = find_fallback_families(drawing, [DEFAULT_FAMILY])
            matplotlib.rcParams["pdf.fonttype"] = 3 if has_fallback else 42
            figure.savefig(file, format=file_format, metadata=UNDATED[file_format])
    return file.getvalue()
