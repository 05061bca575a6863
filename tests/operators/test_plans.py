"""A remembered launch skips the checks, so it must tell apart all that they would."""

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad

from lanewise.operators import plans
from lanewise.operators.hip import HOST

X = torch.ones(64)


class Subclass(torch.Tensor):
    pass


@pytest.fixture(autouse=True)
def as_if_on_gpu_0(monkeypatch):
    guards = torch._C._dynamo.guards
    assert guards._empty_strided_cuda
    monkeypatch.setattr(guards, "_empty_strided_cuda", guards._empty_strided_cpu)
    monkeypatch.setattr(torch._C, "_cuda_getDevice", lambda: 0, raising=False)


def remembering(*inputs, gpu=0):
    known = plans.Plans()
    known.remember(inputs, torch.ones(4, 4).T, gpu, print)
    return known


def test_a_plan_serves_tensors_that_are_alike_and_makes_their_output():
    known, launches, x = plans.Plans(), [], X[32:48]
    known.remember([X[:16], X[16:32], None], torch.ones(4, 4).T, 0, lambda *it: launches.append(it))
    out = known.repeat([x, x, None])
    assert (out.shape, out.stride(), out.dtype) == ((4, 4), (1, 4), X.dtype)
    assert launches == [(x.data_ptr(), x.data_ptr(), 0, out.data_ptr())]


def test_whatever_launches_differently_or_needs_the_checks_finds_no_plan():
    x, emptied = X[:16], torch.ones(16)
    emptied.untyped_storage().resize_(0)
    known = remembering(x, x, x)
    layouts = [X[1:17], X[:32:2], X[:17], x.half(), x.view(4, 4), torch._neg_view(x), x.to("meta")]
    kinds = [x.clone().requires_grad_(), x.as_subclass(Subclass), x.to_sparse(), emptied]
    for at, other in enumerate([*layouts, *kinds, np.ones(16), 1.0, None, torch.Tensor]):
        for inputs in ([other, x, x], [x, other, x], [x, x, other]):
            assert known.repeat(inputs) is None, at
    with forward_ad.dual_level():
        assert known.repeat([x, x, x]) is None
    torch.vmap(lambda row: row * (known.repeat([x, x, row]) is None or 1 / 0))(X.view(4, 16))


def test_what_requires_a_gradient_is_served_only_while_none_is_recorded():
    weight = torch.nn.Parameter(X.clone())
    with torch.no_grad():
        known = remembering(weight)
        assert known.repeat([weight]) is not None
    assert known.repeat([weight]) is None


def test_only_plain_tensors_on_the_current_gpu_are_remembered():
    assert not remembering(X, gpu=HOST).by_lengths
    assert not remembering(X, gpu=1).by_lengths
    assert not remembering(torch._neg_view(X)).by_lengths
    assert not remembering(X.as_subclass(Subclass)).by_lengths


def test_plans_stay_few(monkeypatch):
    monkeypatch.setattr(plans, "MAX_LENGTHS", 8)
    known = plans.Plans()
    for x in [*(X[:n] for n in range(1, 40)), *(X[:: n + 1][:2] for n in range(40))]:
        known.remember([x], x, 0, print)
        assert known.repeat([x]) is not None
    assert len(known.by_lengths) <= 8
    assert max(map(len, known.by_lengths.values())) == plans.MAX_PLANS_OF_A_LENGTH


def test_other_arguments_and_absent_tensors_are_told_apart():
    known = plans.Plans()
    known.remember([X, X, None], X[:1], 0, print, key=1e-6)
    assert known.repeat([X, X, X], 1e-6) is None
    known.remember([X, X, X], X[:2], 0, print, key=1e-6)
    assert len(known.repeat([X, X, None], 1e-6)) == 1
    assert len(known.repeat([X, X, X], 1e-6)) == 2
    assert known.repeat([X, X, X], 1e-5) is known.repeat([X, X, X], []) is None
