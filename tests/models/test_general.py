"""Our operators in place of torch's, on the simulator."""

import copy
import functools

import pytest
import torch
from small_models import Calling, Gelu
from torch import nn
from torch.nn import functional as F

from lanewise.models.catalog import changed_copy
from lanewise.models.changes import NotApplicable
from lanewise.models.general import Attention, HandwrittenGelu, HandwrittenRmsNorm, Linear
from lanewise.models.general import RmsNorm as TorchsRmsNorm
from lanewise.models.general.operators import Softmax
from lanewise.models.plans import Planned
from lanewise.models.recording import recording_of
from lanewise.models.workloads import Request, Workload
from lanewise.results.models import Operator


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def applied(change, model, *inputs):
    workload = Workload(Request("test"), model, inputs)
    (settings,) = change.propose(workload, model)
    changed, (calls,) = changed_copy(model, [Planned(change.name, settings)])
    return changed, calls


def _read_again(self, x):
    product = self.linear(x)
    return F.relu(product) + product


def _returned(self, x):
    return F.relu(product := self.linear(x)), product


def _factor_overwritten(self, x):
    product = self.linear(x := x.clone())
    activated = F.relu(product)
    x.zero_()
    return activated + product


@pytest.mark.parametrize(
    "function",
    [
        lambda self, x: F.relu(self.linear(x)),
        lambda self, x: F.relu(self.linear(x).view(2, 4, 32)),
        lambda self, x: F.relu(self.linear(x)) * self.linear(-x),
        lambda self, x: F.relu(torch.addmm(self.linear.bias, x, self.linear.weight.T)),
        _read_again,
        _returned,
        _factor_overwritten,
    ],
)
def test_a_fused_product_is_still_there_for_whoever_reads_it(function):
    model, x = Calling(function), torch.randn(8, 32)
    changed, calls = applied(Linear(), model, x)
    torch.testing.assert_close(changed(x), model(x))
    assert calls.count == 1


def test_a_fused_product_is_right_on_a_branch_that_the_example_never_took():
    def branching(self, x):
        return F.relu(self.linear(x)) if x[0, 0] > 0 else self.linear(x)[:, 1:].exp()

    model, x = Calling(branching), torch.rand(8, 32)
    changed, _ = applied(Linear(), model, x)
    torch.testing.assert_close(changed(-x), model(-x))


def test_attention_is_replaced_only_where_it_means_the_same():
    def attending(self, q, k):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, k, scale=0.1, enable_gqa=True),
            attend(q, k, k, is_causal=True, enable_gqa=True),
            attend(q, k, k, attn_mask=torch.ones(5, 9).tril().bool(), enable_gqa=True),
        )

    model, inputs = Calling(attending), (torch.randn(1, 4, 5, 64), torch.randn(1, 2, 9, 64))
    with pytest.raises(NotApplicable, match="it is in float32"):
        applied(Attention(), Calling(attending), *inputs)
    changed, calls = applied(Attention(), model, *(halves := [it.half() for it in inputs]))
    torch.testing.assert_close(changed(*halves), model(*halves), atol=2e-3, rtol=2e-3)
    assert calls.count == 1


@pytest.mark.parametrize(
    ("change", "function"),
    [
        (Softmax(), lambda self, x: x.softmax(-1) + x.softmax(0)),
        (TorchsRmsNorm(), lambda self, x: F.rms_norm(x, [32], self.linear.bias, 0.5)),
    ],
)
def test_parts_are_checked_alone_and_in_the_model(change, function):
    model, x = Calling(function), torch.randn(8, 32)
    changed, calls = applied(change, model, x)
    torch.testing.assert_close(changed(x), model(x))
    assert calls.count == 1
    (part,) = change.check_parts(Workload(Request("test"), model, (x,)), {})
    assert part.fault is None and 0 < part.error < 1e-6


class Norm(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.formula, self.weight = formula, nn.Parameter(torch.ones(32))

    def forward(self, x):
        return self.formula(x, self.weight, x.pow(2).mean(-1, keepdim=True))


def test_a_module_is_known_by_what_it_computes():
    formulas = [
        lambda x, weight, square: weight * (x * torch.rsqrt(square + 1e-6)),
        lambda x, weight, square: x / (square + 1e-3).sqrt() * weight,
        lambda x, weight, square: (1 + weight) * x * torch.rsqrt(square + 1e-6),
        lambda x, weight, square: weight * x / (square.sqrt() + 1e-6),
        lambda x, weight, square: (weight * x * torch.rsqrt(square + 1e-6)).clamp(-99, 99),
        lambda x, weight, square: weight * x * torch.rsqrt(x.pow(2).mean(0, keepdim=True) + 1e-6),
    ]
    model, x = nn.Sequential(*map(Norm, formulas), Gelu(), nn.SiLU()), torch.randn(8, 32)
    workload = Workload(Request("test"), model, (x,))
    assert HandwrittenRmsNorm().propose(workload, model) == [{"modules": {"0": 2, "1": 2, "2": 2}}]
    assert HandwrittenGelu().propose(workload, model) == [{"modules": {"6": 2}}]
    changed, calls = applied(HandwrittenRmsNorm(), model, x)
    torch.testing.assert_close(changed(x), model(x))
    assert calls.count == 3


def test_a_linear_layer_that_was_replaced_as_addmm_is_no_hot_spot():
    case = "addmm(self=float16[10], mat1=float16[1, 32], mat2=float16[32, 10])"
    layers = (Operator("linear", "", 1, shapes=((1, 32), (it, 32))) for it in (10, 110))
    assert [Linear().covers(it, {"cases": [case], "fused": []}) for it in layers] == [True, False]


@pytest.mark.parametrize("padding", [None, torch.arange(48) >= torch.tensor([[48], [30]])])
@pytest.mark.parametrize(
    "function",
    [
        lambda self, x, padding: self.layer(x, src_key_padding_mask=padding),
        lambda self, x, padding: self.layer.self_attn(x, x, x, padding),
    ],
)
def test_a_fused_transformer_layer_costs_what_its_parts_do(function, padding, monkeypatch):
    model = Calling(functools.partial(function, padding=padding))
    model.layer = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True).eval()
    workload = Workload(Request("test"), model, (torch.randn(2, 48, 32),))
    with pytest.raises(NotApplicable, match="no linear outside torch's fused transformer layers"):
        Linear().propose(workload, model)
    fused = recording_of(workload, model).steps

    monkeypatch.setattr(torch.backends.mha, "_is_fastpath_enabled", False)
    parts = recording_of(workload, copy.deepcopy(model)).steps
    assert len(parts) > len(fused)
    assert sum(it.flops for it in fused) == sum(it.flops for it in parts)
