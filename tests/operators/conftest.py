import math

import pytest


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Where the tensors live. On the CPU, our kernels run on the simulator."""
    return request.param


@pytest.fixture
def findings(monkeypatch):
    """Fills with those of every simulated launch, races too, at half the cost of `lw.watch`."""
    from lanewise.analysis.races import RaceObserver
    from lanewise.simulator.machine import Machine

    found, launch = [], Machine.launch

    def observed(machine, kernel, shape, arguments):
        races = RaceObserver()
        launched = launch(machine, kernel, shape, arguments, False, races, math.inf)
        found.extend([*launched.findings, *races.findings()])
        return launched

    monkeypatch.setattr(Machine, "launch", observed)
    return found
