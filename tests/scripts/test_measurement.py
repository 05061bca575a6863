"""`--device gpu` without a GPU: the simulator plays an AMD card, and a list plays the tracer."""

import pickle
import subprocess
import sys

import pytest

from lanewise.devices.driver import Card
from lanewise.programs.gpu.explain import Wanted
from lanewise.programs.journal import Journal
from lanewise.programs.scripts.measured import measured_result
from lanewise.programs.scripts.tallies import Tally, shared_out
from lanewise.programs.supervisor import Ending
from lanewise.report.run import run_text
from lanewise.results.kernels import LaunchShape

ON_A_PRETENDED_CARD = """
import atexit, pickle, sys
from lanewise.programs.gpu.explain import Wanted
from lanewise.programs.scripts.measurement import Measurement
from lanewise.programs.scripts.run import Settings
from lanewise.programs.scripts.simulation import Simulation

told = []
atexit.register(lambda: sys.stdout.buffer.write(pickle.dumps(told)))
Simulation("gfx1100", Settings("none"), lambda _: None).begin()
Measurement(Settings(explain=Wanted("shift", 2)), told.append).begin()
import torch, triton, triton.language as tl

@triton.autotune([triton.Config({}, num_warps=it) for it in (1, 2)], key=[])
@triton.jit
def shift(x_ptr, out_ptr, by):
    offsets = tl.arange(0, 64)
    tl.store(out_ptr + offsets, tl.load(x_ptr + offsets + by))

x = torch.ones(80, device="cuda")
for by in (3, 9, 3):
    shift[(1,)](x[8:], torch.empty_like(x), by)
"""


class Gpu:
    name, card = "gpu:0", Card("amd", "AMD Radeon Pro W7900", "gfx1100", 65536)


@pytest.mark.triton
def test_launches_are_counted_and_one_is_replayed(tmp_path):
    (script := tmp_path / "script.py").write_text(ON_A_PRETENDED_CARD)
    journal = Journal()
    for message in pickle.loads(subprocess.check_output([sys.executable, script])):
        journal.add(message)
    result = measured_result(journal, Ending(0), Gpu, Wanted("shift", 2), "default")
    (kernel,), (finding,) = result.kernels, result.findings
    assert (kernel.launches, kernel.time_us, kernel.time_is) == (3, None, "measured")
    assert kernel.resources.compiled.spilled_vgprs == 0
    assert kernel.resources.occupancy.waves_per_simd == 16
    assert kernel.profile.time_us > 0
    assert (finding.kind, finding.line) == ("out-of-bounds", 18)
    assert "could not trace it" in run_text(result)

    journal.replayed = None
    error = measured_result(journal, Ending(0), Gpu, Wanted("shift", 4), "default").error
    assert str(error) == "shift has no launch 4: it was launched 3 times"


def tallies(*symbols):
    return [Tally(it, it, it, LaunchShape((1, 1, 1), (1, 1, 1))) for it in symbols]


def test_times_go_to_launches_by_name_and_order():
    small, large, hip = tallies("scale", "scale", "add")
    activities = [
        ("scale", 1),
        ("void at::native::fill<float>(float*)", 99),
        ("void (anonymous namespace)::add<float, 4>(float const*)", 5),
        ("scale.kd", 2),
        ("scale", 3),
    ]
    shares = shared_out(activities, [small, hip, large, small], set())
    assert shares == {small: [1, 3], large: [2], hip: [5]}


def test_times_that_could_belong_to_either_shape_go_to_neither():
    small, large = tallies("scale", "scale")
    assert shared_out([("scale", 1)], [small, large], set()) == {}
    assert shared_out([("scale", 1), ("scale", 2)], [small], {large}) == {}
    assert shared_out([("scale", 1), ("scale", 2)], [], {large}) == {large: [1, 2]}
