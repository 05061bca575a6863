"""Fills in the page's template, with as much of the run as fits."""

from __future__ import annotations

import functools
import json
from collections.abc import Sequence
from pathlib import Path

import jinja2
import markupsafe

from lanewise.compiler.triton.tiles import read_tiles
from lanewise.report import phrases
from lanewise.report.page.files import Files
from lanewise.report.page.kernels import Allowance, kernel_data, layouts_file
from lanewise.report.run import by_total_time
from lanewise.report.sources import Sources
from lanewise.results.findings import Finding, Location
from lanewise.results.runs import KernelRun, RunResult
from lanewise.results.tiles import Tile

ASSETS = Path(__file__).parent / "assets"
# They are joined into one script, so each may use what any other defines.
SCRIPTS = (
    "dom summary source roofline occupancy steps tiles threads memory wave timeline twins main"
).split()
MOST_BYTES = 4_000_000
MOST_FINDINGS = 100
MOST_KERNELS = 24
MOST_TEXT = 1000


@functools.cache
def template(folder: Path) -> jinja2.Template:
    """The folder's page.html, which fills frame.html. In it, the user's text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, ASSETS]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: phrases.printable(value) if type(value) is str else value,
    )
    return environment.get_template("page.html", globals={"style": _asset("page.css")})


def page_html(result: RunResult, files: Sequence[str] = ()) -> str:
    """`files` are the program's own. Whatever is left out to make it fit, the page says."""
    kernels = _chosen(result)
    findings = sorted(result.findings, key=lambda finding: finding.severity != "error")
    names = [Path(file).name for file in files] or dict.fromkeys(it.name for it in kernels)
    sources = {kernel.name: Sources(kernel) for kernel in kernels}
    sources_of_host = Sources()
    fixed = {
        "result": result,
        "phrases": phrases,
        "title": phrases.shortened(", ".join(names), 80) or "Nothing ran",
        "error": result.error and phrases.shortened(str(result.error), 10 * MOST_TEXT),
        "findings": [
            _finding(it, sources.get(it.kernel or "", sources_of_host))
            for it in findings[:MOST_FINDINGS]
        ],
        "kernels": kernels,
        "script": "\n".join(_asset(f"{name}.js") for name in SCRIPTS),
    }
    found = read_tiles({file for it in kernels if (file := layouts_file(it))})
    tiled = [(it, found.get(layouts_file(it) or Path(), ())) for it in kernels]
    share = 1.0
    while True:
        allowance = Allowance.of(share, len(kernels))
        html = template(ASSETS).render(fixed, data=_data(result, tiled, files, allowance))
        excess = len(html.encode()) / MOST_BYTES
        if excess <= 1 or not allowance.steps:
            return html
        share /= max(excess, 2)


def spellings(text: str) -> list[str]:
    """How a page holds this text: in its markup, and in its script's data."""
    text = phrases.printable(text)
    return [str(markupsafe.escape(text)), _json(text)[1:-1]]


def _chosen(result: RunResult) -> list[KernelRun]:
    """First those with a finding, then those with a recording; among them, the longest running."""
    at_fault = {finding.kernel for finding in result.findings}
    kernels = by_total_time(result.kernels)
    kernels.sort(key=lambda it: (it.trace is None, it.name not in at_fault, it.profile is None))
    return kernels[:MOST_KERNELS]


def _finding(finding: Finding, sources: Sources) -> dict[str, object]:
    headline, _, details = phrases.shortened(finding.message, MOST_TEXT).partition("\n")
    file = finding.file or ""
    numbers = sorted({number for number in (finding.line, finding.other_line) if number})
    quoted = ((number, sources.line(Location(file, number)).strip()) for number in numbers)
    place = f"{file}:{finding.line}" if finding.line else file
    return {
        "severity": finding.severity,
        "kind": finding.kind,
        "place": phrases.shortened_path(place, 300),
        "headline": headline,
        "details": details,
        "quoted": [(number, phrases.shortened(text, 200)) for number, text in quoted if text],
        "fix": finding.fix and phrases.shortened(finding.fix, MOST_TEXT),
        "repeats": finding.count - 1,
    }


def _data(
    result: RunResult,
    kernels: Sequence[tuple[KernelRun, Sequence[Tile]]],
    names: Sequence[str],
    allowance: Allowance,
) -> str:
    files = Files()
    data = {
        "kernels": [
            kernel_data(it, tiles, result.findings, files, names, allowance)
            for it, tiles in kernels
        ],
        "files": files.data(allowance.source_lines),
    }
    return _json(data)


def _json(value: object) -> str:
    """With no "<" in it, so that no text of the user's can end the element that holds it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
