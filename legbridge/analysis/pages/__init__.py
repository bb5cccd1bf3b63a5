"""The parts of an HTML page that works offline: tables, linked charts, a 3D replay."""

from legbridge.analysis.pages.animation import Animation
from legbridge.analysis.pages.page import Chart, Clock, Line, Mark, render_page

__all__ = ["Animation", "Chart", "Clock", "Line", "Mark", "render_page"]
