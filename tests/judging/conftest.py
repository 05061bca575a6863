import pytest
from gate_problem import PROBLEM

from lanewise.judging.judge import Judge
from lanewise.results.verdicts import Assignment


@pytest.fixture(scope="session")
def problem(tmp_path_factory):
    file = tmp_path_factory.mktemp("problem") / "gate.py"
    file.write_text(PROBLEM)
    return str(file)


@pytest.fixture(scope="session")
def on_simulator(problem):
    with Judge(Assignment(problem, "sim:gfx1201")) as judge:
        yield judge


@pytest.fixture(scope="session")
def on_gpu(problem):
    with Judge(Assignment(problem, "gpu", ("rows=4096", "width=1003"))) as judge:
        yield judge


@pytest.fixture(params=["on_simulator", pytest.param("on_gpu", marks=pytest.mark.gpu)])
def judge(request):
    return request.getfixturevalue(request.param)
