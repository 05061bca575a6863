"""The ways of sharing rows out among threads, with the one that is usually fastest first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.operators.chips import Chip
from lanewise.operators.rowwise.problem import Problem, Way

WAVE = 32
MAX_THREADS = 1024
MAX_CLUSTER = 8  # the most blocks that every Hopper chip will run together

# Lengths of a row in packs of 16 bytes. They, and all the orders below, are from an H100.
MAX_SHORT_PACKS = 512
MIN_SPLIT_PACKS = 1024
MAX_BLOCK_PACKS = 2048  # beyond, too few blocks fit on a multiprocessor to overlap loads and stores
MAX_BRIEF_PACKS = 1024  # of the whole input, for each multiprocessor


class Variant(NamedTuple):
    """A thread holds `packs` packs, and a block has about `threads` threads."""

    way: Way
    packs: int
    threads: int


def variants(problem: Problem, chip: Chip) -> list[Variant]:
    packs = _best_packs(problem, chip)
    in_block = list(_in_block(problem))
    in_cluster = list(_in_cluster(problem)) if "hopper" in chip.features else []
    fits_block = packs > 2 and problem.packs <= MAX_BLOCK_PACKS
    read_once = [*in_block, *in_cluster] if fits_block else [*in_cluster, *in_block]
    read_once.sort(key=lambda it: it.packs != packs)
    return read_once + [Variant("split", 4, 256)] * (problem.packs > MIN_SPLIT_PACKS)


def _best_packs(problem: Problem, chip: Chip) -> int:
    """A brief launch is over in about one wait for memory, so it wants all the threads it can get.

    Weights travel with the row only if a thread has few packs.
    """
    is_brief = problem.rows * problem.packs <= MAX_BRIEF_PACKS * chip.multiprocessors
    if problem.packs <= MAX_SHORT_PACKS:
        return 1 if is_brief else 2
    has_few_weights = problem.operator.is_weighted and problem.packs <= MAX_BLOCK_PACKS
    return 2 if is_brief or has_few_weights else 4


def _in_block(problem: Problem) -> Iterator[Variant]:
    for packs in (4, 8, 2, 1):
        team = team_of(members_of(problem, packs))
        if team <= MAX_THREADS and (packs <= 2 or packs <= problem.packs):
            yield Variant("block", packs, 128)
            if team <= 128:
                yield Variant("block", packs, 256)


def _in_cluster(problem: Problem) -> Iterator[Variant]:
    for packs, threads in ((4, 256), (8, 128), (4, 512), (8, 256), (8, 512), (2, 256), (8, 1024)):
        blocks = -(-members_of(problem, packs) // threads)
        if 1 < blocks <= MAX_CLUSTER and problem.packs > MAX_SHORT_PACKS:
            yield Variant("cluster", packs, threads)


def members_of(problem: Problem, packs: int) -> int:
    """The threads that it takes to hold a row."""
    return max(1, -(-problem.packs // packs))


def team_of(members: int) -> int:
    """Threads to a row: a power of two inside a wave, or else whole waves."""
    return 1 << (members - 1).bit_length() if members < WAVE else whole_waves(members)


def whole_waves(threads: int) -> int:
    return threads + -threads % WAVE
