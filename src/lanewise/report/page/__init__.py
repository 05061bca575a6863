"""A run as one self-contained HTML page."""

from lanewise.report.page.render import page_html, spellings

__all__ = ["page_html", "spellings"]
