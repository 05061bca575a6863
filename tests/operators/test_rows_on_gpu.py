"""Softmax and RMSNorm where only a real GPU can go: every variant, huge arrays, graphs."""

from functools import partial
from random import Random

import pytest
import torch
from row_checks import NAMES, assert_like_torch, assert_right, hard_rows, inputs_for

import lanewise as lw
from lanewise.operators.spec import draw_size
from lanewise.operators.tables import forcing, offered

pytestmark = [pytest.mark.gpu, pytest.mark.parametrize("name", NAMES)]
DTYPES = [torch.float32, torch.float16, torch.bfloat16]


@pytest.mark.parametrize("seed", range(4))
def test_seeded_shapes_and_views(name, seed):
    random = Random(seed)
    for _ in range(12):
        columns, before, after = (
            draw_size(random, 1, 600_000),
            *random.choices([0, 0, 1, 8, 13], k=2),
        )
        rows = draw_size(random, 1, 1 + (1 << 21) // columns)
        whole = torch.randn(rows, before + columns + after, device="cuda") * random.choice([1, 5])
        assert_right(
            name, *inputs_for(name, whole.to(random.choice(DTYPES))[:, before:][:, :columns])
        )


@pytest.mark.parametrize(
    ("columns", "dtype"),
    [(3, DTYPES[0]), (1000, DTYPES[1]), (16384, DTYPES[2]), (50257, DTYPES[0])],
)
def test_every_variant_on_hard_rows_and_on_many(name, columns, dtype):
    hard = inputs_for(name, hard_rows(columns, dtype, "cuda"))
    many = inputs_for(name, torch.randn(301, columns, device="cuda").to(dtype))
    for inputs, check in ((hard, assert_like_torch), (many, assert_right)):
        for entry in offered(partial(getattr(lw.ops, name), *inputs)):
            with forcing(entry):
                check(name, *inputs)


@pytest.mark.parametrize("columns", [67, 131072, 2**31 + 4099])
def test_more_elements_than_32_bits_count(name, columns):
    rows = 1 + (2**32 if columns < 2**31 else 0) // columns
    if torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() < 5 * rows * columns:
        pytest.skip("too little GPU memory")
    x = torch.zeros(rows, columns, dtype=torch.bfloat16, device="cuda")
    x[-1, -2] = 16
    out = getattr(lw.ops, name)(x)
    sums, squares = columns - 1 + torch.e**16, 256 / columns + 1e-6
    high, low = (torch.e**16 / sums, 1 / sums) if name == "softmax" else (16 / squares**0.5, 0)
    assert out[-1, -2].item() == pytest.approx(high, rel=0.01)
    for ends in (out[-1, :-2].aminmax(), out[-1, -1:]):
        assert [it.item() for it in ends] == pytest.approx([low] * len(ends), rel=0.01, abs=0)
    assert rows == 1 or out[:-1].amin() == out[:-1].amax()


def test_graphs_replay_on_new_values(name):
    """One block, a cluster or two launches, and a copy first. Two of them allocate in the graph."""
    shapes = [(64, 4096), (4, 50257), (2, 1 << 20)]
    arrays = [
        *(torch.randn(it, device="cuda") for it in shapes),
        torch.randn(99, 77, device="cuda").T,
    ]
    inputs, graph = [inputs_for(name, x) for x in arrays], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = [getattr(lw.ops, name)(*each) for each in inputs]
    for _ in range(3):
        for x in arrays:
            x.normal_()
        graph.replay()
        for each, out in zip(inputs, outputs, strict=True):
            assert torch.equal(out, getattr(lw.ops, name)(*each))


def test_the_graphs_of_torch_compile(name):
    compiled = torch.compile(getattr(lw.ops, name), mode="reduce-overhead", fullgraph=True)
    for _ in range(4):
        inputs = inputs_for(name, torch.randn(2, 1 << 20, device="cuda"))
        assert torch.equal(compiled(*inputs), getattr(lw.ops, name)(*inputs))
