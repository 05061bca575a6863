"""What a changed model's outputs are held against."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lanewise.measure.conditions import exact_float32
from lanewise.models.agreement import agree, why_uncheckable, wider_type
from lanewise.models.copies import widened, wider_view
from lanewise.models.failures import blaming_the_model
from lanewise.models.tensors import leaves, main_type
from lanewise.models.workloads import Workload
from lanewise.results.models import Agreement

SEED = 0
MOST_CASES = 16
LUCK = 32  # over the number of runs: how many times the original's error may yet be chance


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
        outputs = [first, *(outputs_of(it.workload, model) for it in self._cases[1:2])]
        pairs = zip(self._cases, outputs, strict=False)
        each = tuple(agree(it.what, got, it.original, it.exact) for it, got in pairs)
        faults = [it for it in each if it.fault]
        if len(each) > 1 and faults and all(it.original_error is not None for it in faults):
            return (self._over_more_values(model, outputs),)
        return each

    def _over_more_values(self, model: nn.Module, outputs: list[Any]) -> Agreement:
        """One run's error is partly luck, most of all for a few numbers, or ones that move as one.

        So a miss is judged again over twice as many runs, for as long as luck could explain it.
        """
        while True:
            _, _, originals, exacts = zip(*self._cases[: len(outputs)], strict=True)
            pools = map(_pooled, (outputs, originals, exacts))
            found = agree(f"{len(outputs)} sets of values", *pools)
            could_be_luck = (found.error or 0) < LUCK / len(outputs) * (found.original_error or 0)
            if not found.fault or not could_be_luck or len(outputs) >= MOST_CASES:
                return found
            while len(self._cases) < 2 * len(outputs):
                self._cases.append(self._case("", self._cases[-1].workload.varied()))
            more = self._cases[len(outputs) : 2 * len(outputs)]
            outputs += [outputs_of(it.workload, model) for it in more]

    def _case(self, what: str, workload: Workload) -> _Case:
        original = outputs_of(workload, workload.model)
        return _Case(what, workload, original, None if self._is_random else _exact(workload))


def outputs_of(workload: Workload, model: nn.Module) -> Any:
    torch.default_generator.manual_seed(SEED)  # torch.manual_seed would reach every GPU
    if not workload.is_simulated:
        torch.cuda.manual_seed(SEED)
    return workload.fresh().outputs(model)


def _pooled(outputs: Sequence[Any]) -> dict[str, Any]:
    """Each output's values, from all the runs."""
    by_path = collections.defaultdict(list)
    for path, leaf in (it for each in outputs for it in leaves(each)):
        by_path[path.removeprefix(".")].append(leaf)
    return {
        path: torch.cat([it.flatten() for it in each]) if isinstance(each[0], Tensor) else each
        for path, each in by_path.items()
    }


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
