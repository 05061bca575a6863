"""A wrong answer is told by where it is wrong, and how."""

import random

import pytest
import torch

from lanewise.judging.answers import answer_from, poison

ALL = slice(None)


def mismatch(shape, spoil):
    truth = torch.randn(shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    output = truth.float()
    spoil(output)
    return answer_from(truth.float(), truth).mismatch(output)


@pytest.mark.parametrize(
    ("shape", "index", "where"),
    [
        ((9, 61), (ALL, slice(-3, None)), "only the last 3 columns"),
        ((9, 61), 0, "only the first row"),
        ((9, 61), (slice(-2, None), slice(-5, None)), "only the last 5 columns of the last 2 rows"),
        ((9, 61), (ALL, slice(16, None)), "only the columns from 16 on"),
        ((9, 61), (ALL, slice(20, 24)), "only columns 20 to 23"),
        ((999,), slice(1, None, 2), "only the elements whose index is 1 modulo 2"),
        ((4, 256), (ALL, slice(63, None, 64)), "only the columns whose index is 63 modulo 64"),
        ((5, 4, 7), slice(1, None), "only the last 4 positions along dimension 0"),
        ((9, 61), (4, 7), "one element"),
        ((9, 61), ALL, "every element"),
    ],
)
def test_where(shape, index, where):
    assert mismatch(shape, lambda it: it[index].add_(1)).where == where


def test_a_tail_that_wraps_around_rows_and_a_triangle():
    assert (
        mismatch((9, 61), lambda it: it.view(-1)[-70:].zero_()).where == "only the last 70 elements"
    )
    assert mismatch((9, 9), torch.Tensor.tril_).where == "only the elements above the diagonal"


@pytest.mark.parametrize(
    ("spoil", "how"),
    [
        (poison, "never written"),
        (lambda it: it.fill_(torch.nan), "NaN"),
        (lambda it: it.div_(0), "infinite"),
        (torch.Tensor.zero_, "zeros"),
        (torch.Tensor.neg_, "the sign is flipped"),
        (lambda it: it.mul_(2), "2 times the truth"),
        (lambda it: it.add_(0.5), "off by 0.5"),
        (lambda it: it.copy_(it.T.clone()), "transposed"),
        (lambda it: it.copy_(it.half()), "slightly"),
    ],
)
def test_how(spoil, how):
    assert mismatch((32, 32), spoil).how.startswith(how)


def test_any_set_of_wrong_elements_is_counted_and_its_first_named():
    chance = random.Random(0)
    for _ in range(200):
        shape = [chance.randint(1, 9) for _ in range(chance.randint(0, 4))]
        wrong = torch.tensor([chance.random() < 0.3 for _ in range(torch.Size(shape).numel())])
        wrong = wrong.view(shape)
        found = mismatch(shape, lambda it, wrong=wrong: it.add_(wrong))
        if wrong.any():
            assert (found.wrong, list(found.index)) == (wrong.sum(), wrong.nonzero()[0].tolist())
        else:
            assert found is None
