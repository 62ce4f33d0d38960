"""Results as HTML for a notebook. All of the user's text is escaped."""

from collections.abc import Iterable
from html import escape

import pandas as pd


def render_element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def render_list(sentences: Iterable[str]) -> str:
    return f"<ul>{''.join(render_element('li', sentence) for sentence in sentences)}</ul>"


def render_table(frame: pd.DataFrame) -> str:
    return frame.to_html(float_format="{:.4g}".format, max_rows=40, max_cols=20, border=0)


def render_fragment(parts: Iterable[str]) -> str:
    """The classes keep MathJax from reading dollar signs in names as formulas."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
