"""All the kinds of model and of change."""

from __future__ import annotations

from collections.abc import Sequence

from torch import nn

from lanewise.models import conv, general, llm
from lanewise.models.changes import Calls, Change, NotApplicable
from lanewise.models.copies import sharing_copy
from lanewise.models.hot_spots.winners import WINNER
from lanewise.models.plans import Planned
from lanewise.models.workloads import Workload
from lanewise.results.errors import UnsupportedError

# Capture is tried first: until Python is out of the way, a faster kernel changes little.
TRIED: tuple[Change, ...] = (general.CAPTURE, *llm.CHANGES, *conv.CHANGES, *general.CHANGES)
_BY_NAME = {change.name: change for change in (*TRIED, WINNER)}


def specialised(workload: Workload) -> Workload:
    return llm.specialise(workload) or conv.specialise(workload) or workload


def change_named(name: str) -> Change:
    if name not in _BY_NAME:
        raise UnsupportedError(
            f"the plan has the change {name!r:.60}, which this version of Lanewise lacks",
            fix="upgrade Lanewise, or make a new plan",
        )
    return _BY_NAME[name]


def changed_copy(model: nn.Module, changes: Sequence[Planned]) -> tuple[nn.Module, list[Calls]]:
    """With a count for each change, in their order. Raises NotApplicable."""
    copy, counts = sharing_copy(model), [Calls() for _ in changes]
    counted = zip(changes, counts, strict=True)
    for planned, calls in sorted(counted, key=lambda it: change_named(it[0].name).stage):
        try:
            change_named(planned.name).apply(copy, planned.settings, calls)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise NotApplicable(f"the settings of {planned.name} are unsound: {error}") from error
    return copy, counts
