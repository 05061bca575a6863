"""Tests whose own assertions hold. Those named for a kind of finding must fail for that."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@triton.jit
def copy(x_ptr, out_ptr, n):
    offsets = tl.arange(0, 128)
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets, offsets < n), offsets < 100)


def test_out_of_bounds():
    copy[(1,)](torch.ones(100, device="cuda"), torch.empty(100, device="cuda"), 120)


def test_between_two_bugs():
    copy[(1,)](torch.ones(100, device="cuda"), out := torch.empty(100, device="cuda"), 100)
    assert out.sum() == 100


@pytest.fixture
def half_written():
    x = torch.empty(100, device="cuda")
    x[:50] = 1
    return x


def test_uninitialized(half_written):
    count[(1,)](half_written, torch.zeros(100, device="cuda"))


@triton.jit
def count(x_ptr, bins_ptr):
    tl.store(bins_ptr + tl.load(x_ptr + 70).to(tl.int32), 1.0)
