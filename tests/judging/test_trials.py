"""The check passes right answers and fails each kind of wrong one."""

from dataclasses import replace

import pytest
import torch

from lanewise.judging.trials import draw_trial
from lanewise.operators.spec import Case, load_operator
from lanewise.results.errors import UnsupportedError

CPU = torch.device("cpu")
DTYPES = ["float32", "float16", "bfloat16"]


def trial_of(name, n, dtype="float32", seed=0):
    return draw_trial(load_operator(name), Case((n,), dtype), CPU, seed)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["add", "sum"])
def test_torch_passes_and_zeros_and_poison_fail(name, dtype):
    for seed, n in enumerate([1, 2, 97, 100_003] * 3):
        trial = trial_of(name, n, dtype, seed)
        right = load_operator(name).reference(*trial.inputs)
        assert trial.fault_in(right) is None
        assert trial.fault_in(torch.zeros_like(right))
        assert "is nan" in trial.fault_in(trial.poisoned_output())


def test_one_wrong_element_is_named():
    trial = trial_of("add", 5000)
    out = torch.add(*trial.inputs)
    out[4321] *= 1 + 1e-6
    assert trial.fault_in(out).startswith(
        "it differs in one element (1 of 5,000); element [4321] is "
    )


def test_a_lost_term_and_lower_precision_fail():
    trial = trial_of("sum", 16411)
    (x,) = trial.inputs
    assert trial.fault_in(x[:-1].sum())
    assert trial.fault_in(x.bfloat16().float().sum())


def test_the_wrong_type_or_shape_fails():
    trial = trial_of("sum", 10)
    (x,) = trial.inputs
    assert "float64" in trial.fault_in(x.double().sum())
    assert "[1], not" in trial.fault_in(x.sum(0, keepdim=True))


def test_a_tolerance_that_would_pass_zeros_is_refused():
    lax = replace(load_operator("sum"), tolerance=lambda x: 1e3)
    with pytest.raises(UnsupportedError, match="would pass zeros"):
        draw_trial(lax, Case((10,), "float32"), CPU)
