"""The runner's way on a GPU, with the CPU for its memory and clocks that work sets by itself."""

import pytest
import torch

from lanewise.bench import runner
from lanewise.bench.request import Request
from lanewise.judging.places import SimulatedPlace
from lanewise.judging.problems import load_problem
from lanewise.measure.clocks import WaitsForGpuError
from lanewise.measure.timer import Clock, Reading
from lanewise.operators.spec import Case
from lanewise.results.timings import Method

CANDIDATE = "import torch\ndef add(a, b):\n    torch.told.update({})\n    return a + b\n"


class Told(Clock):
    """Work takes 100 us, unless it tells another time, or that it waits."""

    def __init__(self, name):
        self.method = Method("device", name, "cold")

    def read(self, works):
        return list(map(self._sample, works))

    def sees_other_streams(self, works):
        return any(self._sample(work) and torch.told.get("strays") for work in works)

    def _sample(self, work):
        torch.told.clear()
        work()
        if torch.told.get("waits") and self.method.clock == "events":
            raise WaitsForGpuError("it waits")
        return Reading(torch.told.get("time_us", 100))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "told", {}, raising=False)
    monkeypatch.setattr(runner, "TraceClock", lambda *_, **__: Told("trace"))

    def case(baseline=None, **candidates):
        for name, told in candidates.items():
            (tmp_path / f"{name}.py").write_text(CANDIDATE.format(told))
        files = tuple(str(tmp_path / f"{name}.py") for name in candidates)
        request = Request("add", files, skip=("ops", "compile"), baseline=baseline, cpu=False)
        place = SimulatedPlace("gfx1201", cold=True)
        place.gpu, place.clock = 0, Told("events")
        bench = runner.Bench(load_problem("add"), request, place, place.peaks(afresh=False))
        with torch.no_grad():
            return bench.run(Case((9,), "float32"), progress=lambda _: None)

    return case


def speeds(case):
    return [row.versus and row.versus.speed for row in case.rows]


def test_candidates_are_compared_with_the_best_peer_or_the_baseline(run):
    times = {"old": "time_us=100.5", "new": "time_us=50"}
    case = run(**times)
    assert (case.baseline, speeds(case)) == ("torch eager", ["same", "faster", None])
    case = run("new", **times)
    assert (case.baseline, speeds(case)) == ("new.py", ["slower", None, "slower"])
    assert case.method.clock == "events"


@pytest.mark.parametrize("habit", ["waits", "strays"])
def test_work_that_events_cannot_time_puts_every_row_on_the_tracer(run, habit):
    case = run(plain="", odd=f"{habit}=True")
    assert (case.method.clock, speeds(case)) == ("trace", ["same", "same", None])
