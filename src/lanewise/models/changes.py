"""A change is one thing that may make a model faster, and that a plan can name."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from torch import nn

    from lanewise.models.workloads import Workload
    from lanewise.results.models import Agreement, Operator

Settings = Mapping[str, Any]
"""Plain JSON. Plans store it, so a change must for ever accept what it once proposed."""


class NotApplicable(Exception):
    """The change does not suit this model, machine or these settings. The message says why."""


class NotCovered(Exception):
    """Raised by a changed model, before any side effect, for a call that it cannot serve.

    The drop-in then takes the original path, and warns once with the message.
    """


@dataclass
class Calls:
    """A change adds one each time that its replacement runs, or says why it stood aside."""

    count: int = 0
    obstacle: str | None = None


class Stage(IntEnum):
    """Changes are applied in this order, whichever order they were found in."""

    MODULES = 1
    OPERATORS = 2
    CAPTURE = 3


class Change(ABC):
    name: ClassVar[str]  # in plans, so it never changes
    summary: ClassVar[str]
    stage: ClassVar[Stage] = Stage.MODULES
    method: ClassVar[str] = "forward"  # it is tried on the workloads of this method
    needs_gpu: ClassVar[bool] = False

    @abstractmethod
    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        """The settings to try, or NotApplicable. Each is an attempt, and one at most stays.

        `model` has the changes kept so far, but for capture. It may be run, and not edited.
        """

    @abstractmethod
    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        """Edits `model`, a `sharing_copy`: its modules are free to change, and its tensors are not.

        There is no search here, and no example input. It is done again on a new copy when the
        weights change. Settings that do not fit the model raise NotApplicable.
        """

    def check_parts(self, workload: Workload, settings: Settings) -> Sequence[Agreement]:
        """Runs each replacement alone on the simulator, at a small size, beside what it replaces.

        It is for a model too large to simulate whole. With no parts, the model is run whole.
        """
        return ()

    def covers(self, operator: Operator, settings: Settings) -> bool:
        """Whether it replaces that one of the original's operators, which is then no hot spot."""
        return True


def strings_in(settings: Settings, name: str) -> list[str]:
    """Of settings that may have come from a damaged plan."""
    value = settings.get(name)
    if not isinstance(value, list) or not all(isinstance(it, str) for it in value):
        raise NotApplicable(f"its {name} are not a list of names")
    return value
