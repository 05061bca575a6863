"""What a changed model's outputs are held against."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import nn

from lanewise.measure.conditions import exact_float32
from lanewise.models.agreement import agree, why_uncheckable, wider_type
from lanewise.models.copies import widened, wider_view
from lanewise.models.failures import blaming_the_model
from lanewise.models.tensors import main_type
from lanewise.models.workloads import Workload
from lanewise.results.models import Agreement

SEED = 0


class _Case(NamedTuple):
    what: str
    workload: Workload
    original: Any
    exact: Any


class References:
    """The original's outputs, and those of a wider type, for the example and for other values.

    A model that draws random numbers would draw others in a wider type, so it has no such run.
    """

    def __init__(self, workload: Workload, is_random: bool):
        self._is_random = is_random
        with blaming_the_model():
            self._cases = [self._case("the example inputs", workload)]
        self.flaw = why_uncheckable(self._cases[0].original)
        try:
            self._cases.append(self._case("other values", workload.varied()))
        except torch.AcceleratorError:
            raise
        except Exception:  # the model refuses them, as it may if they were sorted
            return

    def check(self, model: nn.Module, first: Any) -> tuple[Agreement, ...]:
        """`first` is what it gave for the example, which the next call must not write over."""
        outputs = [first, *(outputs_of(it.workload, model) for it in self._cases[1:])]
        pairs = zip(self._cases, outputs, strict=True)
        return tuple(agree(it.what, got, it.original, it.exact) for it, got in pairs)

    def _case(self, what: str, workload: Workload) -> _Case:
        original = outputs_of(workload, workload.model)
        return _Case(what, workload, original, None if self._is_random else _exact(workload))


def outputs_of(workload: Workload, model: nn.Module) -> Any:
    torch.manual_seed(SEED)
    return workload.fresh().outputs(model)


def _exact(workload: Workload) -> Any:
    """None for a model that has a type built into it, or that does not fit in the wider one."""
    dtype = wider_type(main_type(workload.model, (workload.args, workload.kwargs)))
    try:
        with exact_float32():
            wider = workload.with_inputs(lambda it: widened(it, dtype))
            return outputs_of(wider, wider_view(workload.model, dtype))
    except torch.AcceleratorError:
        raise
    except Exception:
        return None
