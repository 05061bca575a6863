"""What is called, compared and timed when a model is made faster."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from lanewise.devices.selection import choose_device
from lanewise.measure.timer import Clock
from lanewise.models.signatures import Naming, signature_of
from lanewise.models.tensors import map_once, shuffled, state_of, tensors_in
from lanewise.results.models import Figure, Weights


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
    options: ClassVar[tuple[str, ...]] = ()  # of the request's, those that only this kind reads

    request: Request
    model: nn.Module
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    weights: Weights = "given"

    @property
    def device(self) -> torch.device:
        tensors = [*state_of(self.model).values(), *tensors_in((self.args, self.kwargs))]
        return next((it.device for it in tensors if it.device.type != "cpu"), torch.device("cpu"))

    @property
    def is_simulated(self) -> bool:
        """Even "cuda" tensors are, in a process that takes a simulated chip for its GPU."""
        device = self.device
        return device.type != "cuda" or choose_device(f"gpu:{device.index}").kind == "sim"

    @property
    def signature(self) -> str:
        named = Naming(getattr(self.model, self.method))(self.args, self.kwargs)
        return signature_of(named, self.device.type == "cuda")

    @property
    def notes(self) -> tuple[str, ...]:
        """What the report must say of this kind of call."""
        return ()

    def with_inputs(self, change: Callable[[Tensor], Tensor]) -> Self:
        args, kwargs = map_once(change, (self.args, dict(self.kwargs)))
        return replace(self, args=args, kwargs=kwargs)

    def fresh(self) -> Self:
        """With copies of the inputs, which a model may write to."""
        return self.with_inputs(lambda it: it.detach().clone())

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
        return self.with_inputs(shuffled)

    def small(self) -> Workload:
        """The same model with the inputs to give the simulator."""
        return self

    def figures(self, model: nn.Module, clock: Clock) -> Sequence[Figure]:
        """More measurements, for the original and then for the result. Only on a GPU."""
        return ()

    def show(self, model: nn.Module) -> Mapping[str, str]:
        """What the result makes of `--prompt` or `--image`, as text under a heading each."""
        return {}

    def heading(self, title: str, model: nn.Module) -> str:
        """For what that version has made, so that nobody takes the original's work for ours."""
        remarks = ["random weights"] * (self.weights == "random")
        remarks += ["by the original"] * (model is self.model)
        return f"{title} ({'; '.join(remarks)})" if remarks else title


def as_arguments(examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A tuple or list is passed by position, a mapping by name, and anything else alone."""
    if isinstance(examples, Mapping):
        return (), dict(examples)
    return tuple(examples) if type(examples) in (tuple, list) else (examples,), {}
