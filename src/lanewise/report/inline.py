"""Reports as the output of a notebook's cell."""

from __future__ import annotations

from html import escape

HEIGHT_PX = 640
# Without it, a link to a section would load the notebook's own address into the frame.
_BASE = '<head><base href="about:srcdoc">'


def inline_text(text: str) -> str:
    return f'<pre style="margin: 0 0 6px; overflow-x: auto; white-space: pre">{escape(text)}</pre>'


def inline_page(html: str, is_open: bool) -> str:
    """In a frame, so that neither the page nor the notebook can touch the other."""
    style = f"width: 100%; height: {HEIGHT_PX}px; border: 1px solid #8886; border-radius: 6px"
    page = escape(html.replace("<head>", _BASE, 1))
    return (
        f"<details{' open' * is_open}>"
        '<summary style="cursor: pointer; display: list-item">The report as a page</summary>'
        f'<iframe title="Lanewise report" sandbox="allow-scripts" style="{style}" srcdoc="{page}">'
        "</iframe></details>"
    )
