"""What was found about a model: where its time goes, and what each change gave."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Weights = Literal["trained", "random", "given"]
"""`given` ones came with the user's own module, and may be either."""


@dataclass(frozen=True)
class Figure:
    """A measurement that one kind of model adds, such as tokens a second."""

    name: str
    value: float | None
    unit: str


@dataclass(frozen=True)
class Agreement:
    """How far `what` lies from a run of higher precision, and how far the original does.

    Errors are root mean squares, as shares of the output's own. `fault` is None if it agrees.
    """

    what: str
    error: float | None
    original_error: float | None
    fault: str | None = None
