"""`lw.ops.softmax` and `lw.ops.rms_norm`. A kernel for the simulator takes a second to build, so
the cases on it are few and share their kernels; `test_rows_on_gpu.py` has the wide sweeps."""

import itertools

import numpy as np
import pytest
import torch
from amd_builds import AMD_CHIPS, Recorder
from row_checks import NAMES, assert_like_torch, assert_right, hard_rows, inputs_for

import lanewise as lw
from lanewise.operators.spec import fastest_path
from lanewise.operators.tables import chosen_by, forcing, offered


def holding(packs):
    """Arrays as small as these would get one pack for each thread."""
    return chosen_by(lambda entries: [it.variant["packs"] for it in entries].index(packs))


@pytest.mark.parametrize("name", NAMES)
def test_every_place_of_a_row_against_the_packs(name, device, findings):
    """Nine rows of an odd length start at every offset from a pack, and end at every one."""
    for columns in (73, 79, 85):
        with holding(packs=2):
            assert_right(name, *inputs_for(name, torch.randn(9, columns, device=device).half()))
    assert findings == []


@pytest.mark.parametrize("name", NAMES)
def test_views_out_of_step_with_the_output_read_nothing_beyond_them(name, device, findings):
    whole = torch.randn(9, 100, device=device).bfloat16()
    for first in range(1, 9):
        x, *weight = inputs_for(name, whole[:, first : first + 72])
        with holding(packs=4):
            assert_right(name, x, *[torch.cat([it[:first], it])[first:] for it in weight])
    assert findings == []


@pytest.mark.parametrize("name", NAMES)
def test_transposed_strided_and_broadcast_views(name, device, findings):
    whole = torch.randn(2, 64, 70, device=device)
    for x in (whole.mT, whole[:, :, :1].expand(2, 64, 64), whole[0, 0, :64].expand(5, 64)):
        x, *weight = inputs_for(name, x)
        assert_right(name, x, *[it.repeat_interleave(2)[::2] for it in weight])
    assert findings == []


def test_heads_cut_from_a_fused_projection(device):
    queries = torch.randn(5, 3, 4, 64, device=device)[:, 0].transpose(0, 1)
    assert_right("rms_norm", *inputs_for("rms_norm", queries))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "columns"), [("float16", 79), ("float32", 33001)])
def test_nan_infinities_and_huge_values_are_as_in_torch(name, dtype, columns, device):
    assert_like_torch(name, *inputs_for(name, hard_rows(columns, getattr(torch, dtype), device)))


def test_a_tiny_probability_is_not_flushed_to_zero(device):
    x = torch.zeros(9, 100, dtype=torch.bfloat16, device=device)[:, 1:73]
    x[:, 0] = 89
    assert torch.equal(lw.ops.softmax(x), x.double().softmax(-1).bfloat16())
    assert lw.ops.softmax(x).min() > 0


def test_a_row_with_more_stretches_than_parts(device, monkeypatch):
    from lanewise.operators.rowwise import launches

    monkeypatch.setattr(launches, "MAX_PARTS", 2)
    x = torch.randn(3, 33001, device=device) + torch.linspace(0, 9, 33001, device=device)
    with forcing(offered(lambda: lw.ops.softmax(x))[-1]):
        assert_right("softmax", x)


def test_eps_and_no_weight(device):
    x = torch.full((5, 64), 1e-4, device=device)
    for eps in (1e-6, 1e-6, 1, None, np.float32(0.25), 0):
        expected = torch.nn.functional.rms_norm(x, (64,), eps=None if eps is None else float(eps))
        torch.testing.assert_close(lw.ops.rms_norm(x, eps=eps), expected)


def test_numpy_arrays_with_reversed_rows():
    x = np.random.default_rng(0).standard_normal((5, 64), np.float32)[::-1]
    out = lw.ops.softmax(x)
    assert type(out) is np.ndarray
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(-1, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("shape", [(0,), (0, 7), (7, 0), (2, 0, 3)])
def test_empty_arrays(shape, device):
    x = torch.ones(shape, device=device)
    assert lw.ops.softmax(x).shape == lw.ops.rms_norm(x, x.new_ones(shape[-1])).shape == shape


def test_the_softmax_of_a_scalar_is_one(device):
    assert torch.equal(lw.ops.softmax(torch.tensor(3.0, device=device)).cpu(), torch.tensor(1.0))


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((X, torch.ones(2)), ["(2, 3)", "(2,)"]),
        ((X, X), ["weight has (2, 3)"]),
        ((X[0, 0], X[0, 0]), ["x has the shape ()"]),
        ((X.half(), X[0]), ["x is float16", "weight is float32"]),
        ((X, X[0].numpy()), ["torch", "numpy"]),
        ((X, (3,)), ["weight is a tuple"]),
        ((X, X[0], "small"), ["eps is a str"]),
        ((X.long(),), ["int64"]),
    ],
)
def test_rms_norm_of_unusable_operands(arguments, words):
    with pytest.raises(lw.InputError) as raised:
        lw.ops.rms_norm(*arguments)
    assert all(word in str(raised.value) for word in words)


def test_a_gradient_is_refused():
    weight = torch.nn.Parameter(torch.ones(3))
    with pytest.raises(RuntimeError, match="x requires a gradient"):
        lw.ops.softmax(weight)
    for rms_norm in (lw.ops.rms_norm, torch.compile(lw.ops.rms_norm, backend="eager")):
        with pytest.raises(RuntimeError, match="weight requires a gradient"):
            rms_norm(X, weight)


def test_torch_compile_records_them_whole(device):
    def both(x, weight):
        return lw.ops.softmax(lw.ops.rms_norm(lw.ops.rms_norm(x * 2, weight, eps=1e-5))) + 1

    compiled = torch.compile(
        both, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor"
    )
    for rows in (5, 7, 9):
        inputs = inputs_for("rms_norm", torch.randn(rows, 64, device=device))
        assert torch.equal(compiled(*inputs), both(*inputs))


@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_what_lw_ops_chooses_on_amd_does_not_spill(chip):
    """Odd lengths are ragged and out of step, which takes the most registers."""
    recorder = Recorder(chip)
    for name, columns in itertools.product(NAMES, (4096, 16383, 65535, 131071)):
        x = torch.empty(2, columns + 8, dtype=torch.bfloat16)[:, columns % 2 :][:, :columns]
        fastest_path(name)(*inputs_for(name, x), simulator=recorder)
    assert set(recorder.scratch_bytes().values()) == {0}
