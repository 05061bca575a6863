"""What is called, compared and timed when a model is made faster."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lanewise.results.models import Figure, Weights

if TYPE_CHECKING:
    import torch
    from torch import nn

    from lanewise.measure.timer import Clock


@dataclass(frozen=True)
class Request:
    """What the user asked for. None leaves the choice to the kind of model."""

    name: str
    random_weights: bool = False
    trust_remote_code: bool = False
    dtype: str | None = None
    batch: int | None = None
    length: int | None = None
    new_tokens: int | None = None
    image_size: int | None = None
    prompt: str | None = None
    image: Path | None = None
    folder: Path | None = None  # for the files that a run writes


@dataclass(frozen=True)
class Workload:
    """One call of a model. A kind of model with more to say derives its own.

    Each method is given the version of the model to use: the original, a changed copy, or the one
    of higher precision. The caller has turned gradients off.
    """

    method: ClassVar[str] = "forward"

    request: Request
    model: nn.Module
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    weights: Weights = "given"

    @property
    def device(self) -> torch.device:
        import torch

        from lanewise.models.tensors import state_of, tensors_in

        tensors = [*state_of(self.model).values(), *tensors_in((self.args, self.kwargs))]
        return next((it.device for it in tensors if it.device.type != "cpu"), torch.device("cpu"))

    def run(self, model: nn.Module) -> Any:
        """What is timed from end to end."""
        return model(*self.args, **self.kwargs)

    def outputs(self, model: nn.Module) -> Any:
        """What is compared: tensors, in any nest of containers. Integers must match exactly."""
        return self.run(model)

    def profiled(self, model: nn.Module) -> Any:
        """What the profile lists the operators of."""
        return self.run(model)

    def varied(self) -> Workload:
        """The same call with other values, which shows up an answer that was only remembered."""
        from dataclasses import replace

        from lanewise.models.tensors import map_tensors, shuffled

        args, kwargs = map_tensors(shuffled, (self.args, dict(self.kwargs)))
        return replace(self, args=args, kwargs=kwargs)

    def small(self) -> Workload:
        """The same model with the inputs to give the simulator."""
        return self

    def figures(self, model: nn.Module, clock: Clock) -> Sequence[Figure]:
        """More measurements, for the original and then for the result. Only on a GPU."""
        return ()

    def show(self, model: nn.Module) -> Mapping[str, str]:
        """What the result makes of `--prompt` or `--image`, as text under a heading each."""
        return {}
