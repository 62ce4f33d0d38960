"""Typed report content and its renderers. No module here knows a method."""
