"""What is said when a package of one of Lanewise's extras is missing."""

from __future__ import annotations

from lanewise.results.errors import UnsupportedError


def missing(package: str, error: ImportError, extra: str = "agent") -> UnsupportedError:
    return UnsupportedError(
        f"{package} cannot be imported: {error}", fix=f"pip install '/path/to/lanewise[{extra}]'"
    )
