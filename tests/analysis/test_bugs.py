"""Each checker on a broken kernel and its mended twin, and on the cases with planted bugs."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from command_line import run

import lanewise as lw

SOURCE = Path(__file__).with_name("bugs.hip")
CASES = Path(__file__).parent.parent / "cases" / "bugs"


def marked_bugs():
    """For each pair of twins, its bug's kind and the lines that are marked with it."""
    bugs = {}
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if twins := re.match(r"TWINS\((\w+)\)", line):
            name = twins[1]
        elif mark := re.search(r"\S  // ([a-z-]+)$", line):
            bugs.setdefault(name, (mark[1], []))[1].append(number)
    return bugs


@pytest.fixture(
    scope="module",
    params=["sim:gfx1201", pytest.param("sim:gfx942", marks=pytest.mark.slow), "sim:h100"],
)
def module(request):
    return SimpleNamespace(chip=request.param, kernels=lw.compile(SOURCE, device=request.param))


def findings(module, name, blocks=4, thorough=True):
    numbers = np.random.default_rng(0).integers(0, 8, 4096, dtype=np.int32)
    with lw.watch(thorough=thorough) as report:
        module.kernels[name][blocks, 128](np.zeros(4096, np.int32), numbers)
    return report.findings


@pytest.mark.parametrize("name", marked_bugs())
def test_a_bug_is_told_once_and_its_mended_twin_is_clean(module, name):
    if name == "atomic_of_one_block" and module.chip == "sim:h100":
        pytest.skip("clang gives NVPTX atomics no scope")
    kind, lines = marked_bugs()[name]
    found = findings(module, f"{name}_broken")
    assert [(it.kind, it.severity) for it in found] == [(kind, "error")]
    assert {found[0].line, found[0].other_line} & {*lines}
    assert found[0].fix
    assert not findings(module, f"{name}_mended")


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("lock_step", "race", "lock-step"),
        ("same_value", "race", "same value"),
        ("tail_returns", "barrier-divergence", "has returned"),
    ],
)
def test_what_often_works_is_a_warning(module, name, kind, words):
    (finding,) = findings(module, name)
    assert (finding.kind, finding.severity) == (kind, "warning")
    assert words in finding.message


@pytest.mark.parametrize(
    "name",
    [
        "synced_wave",
        "early_out",
        "volatile_unlock",
        "whole_blocks_leave",
        "bit_fields",
        "both_halves",
        "tile_as_one_row",
    ],
)
def test_right_kernels_give_nothing(module, name):
    assert not findings(module, name)


def test_a_ballot_of_32_bits_breaks_only_on_64_lanes(module):
    kinds = [it.kind for it in findings(module, "narrow_ballot")]
    assert kinds == (["wave-size"] if module.chip == "sim:gfx942" else [])


def test_a_field_that_was_never_set_is_followed_from_kernel_to_kernel(tmp_path):
    (tmp_path / "fields.hip").write_text(
        """
        struct Body { float x, mass; char tag; };
        __global__ void make(Body* all) { Body it; it.x = 1, it.tag = 2; all[threadIdx.x] = it; }
        __global__ void copy(Body* to, const Body* from) { to[threadIdx.x] = from[threadIdx.x]; }
        __global__ void move(Body* all) { all[threadIdx.x].x += all[threadIdx.x].tag; }
        __global__ void weigh(Body* all) { all[threadIdx.x].x *= all[threadIdx.x].mass; }
        int main() {
          Body *a, *b;
          hipMalloc(&a, 8 * sizeof(Body)), hipMalloc(&b, 8 * sizeof(Body));
          make<<<1, 8>>>(a), copy<<<1, 8>>>(b, a), move<<<1, 8>>>(b), weigh<<<1, 8>>>(b);
        }""".replace("\n        ", "\n")
    )
    assert run(tmp_path / "fields.hip").findings == [("uninitialized", "error", 6)]


def test_the_barrier_is_asked_for_where_it_belongs(module):
    (finding,) = findings(module, "tile_is_refilled_too_soon_broken")
    last_read = marked_bugs()["tile_is_refilled_too_soon"][1][-1]
    assert finding.fix == f"add __syncthreads() after line {last_read}"


@pytest.mark.parametrize(
    ("name", "case"), json.loads((CASES / "expected.json").read_text()).items()
)
def test_planted_bugs(name, case):
    ran = run(CASES / name)
    found = ran.document["findings"]
    assert [it["kind"] for it in found] == ([case["kind"]] if case["kind"] else [])
    assert all(it["line"] in case["lines"] for it in found)
    assert (ran.status, ran.document["checks"]) == (1 if case["kind"] else 0, "full")
