"""`optimize --ray` on a real Ray, which `ray_cluster.py` keeps on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from command_line import LANEWISE
from in_process import lanewise

TESTS = Path(__file__).parents[1]
SWIGLU = TESTS.parent / "examples" / "swiglu"
SIZES = ["--set", "rows=4", "--set", "columns=64", "--device", "sim"]


class Cluster:
    def __init__(self, process, environment):
        self.address, self.environment = process.stdout.readline().strip(), environment
        self._process = psutil.Process(process.pid)

    def processes(self):
        return self._process.children(recursive=True)

    def judging_worker(self):
        """Waits for one that has a job."""
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            for process in self.processes():
                with contextlib.suppress(psutil.Error):
                    if "_Worker.call" in "".join(process.cmdline()[:1]):
                        return process
            time.sleep(0.05)
        raise AssertionError("no worker took a job")

    def optimize(self, folder, *words):
        """From a store and a folder that no worker knows of."""
        environment = self.environment | {"LANEWISE_HOME": str(folder / "store")}
        command = [*LANEWISE, "optimize", "--ray", self.address, "--json", "out.json", *words]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=folder, env=environment, **streams)


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket's name
        kept = {name: it for name, it in os.environ.items() if not name.startswith("RAY_")}
        environment = kept | {"HOME": folder}  # where Ray leaves its token
        command = [sys.executable, "-P", TESTS / "ray_cluster.py", folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process:
            yield Cluster(process, environment)


@pytest.fixture
def users_files(tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    shutil.copy(SWIGLU / "problem.py", folder)
    (folder / "silu.h").write_text("#define SILU(x) (x / (1 + expf(-x)))\n")
    kernel = (
        (SWIGLU / "fused.hip").read_text().replace("256", "THREADS").replace("255", "THREADS - 1")
    )
    kernel = kernel.replace("gate[i] / (1 + expf(-gate[i]))", "SILU(gate[i])")
    heading = '#include "silu.h"\n#define THREADS 64  // tune: 64, 128, 256\n'
    (folder / "start.hip").write_text(heading + kernel)
    return ["mine/problem.py", "--start", "mine/start.hip", *SIZES]


def wait_for_start(driver):
    """Until it has been judged."""
    said = [""]
    while said[-1].split()[:2] != ["1", "start"]:
        said.append(driver.stdout.readline())
        assert said[-1], "".join(said)


def test_a_worker_that_is_killed_loses_no_candidate(cluster, users_files, tmp_path):
    with cluster.optimize(tmp_path, *users_files, "--budget", "3") as driver:
        wait_for_start(driver)
        shutil.rmtree(tmp_path / "mine")
        victim = cluster.judging_worker()
        judges = victim.children(recursive=True)
        victim.kill()
        sockets = []
        for process in (psutil.Process(driver.pid), *cluster.processes()):
            with contextlib.suppress(psutil.NoSuchProcess):
                sockets += process.net_connections("inet")
        said = driver.stdout.read()
    assert driver.returncode == 0, said
    candidates = json.loads((tmp_path / "out.json").read_text())["candidates"]
    assert [it["verdict"] for it in candidates] == ["correct"] * 3
    assert len({it["sha256"] for it in candidates}) == 3
    _, alive = psutil.wait_procs(judges, timeout=0)
    assert all(it.status() == psutil.STATUS_ZOMBIE for it in alive)
    hosts = {
        end.ip.removeprefix("::ffff:") for it in sockets for end in (it.laddr, it.raddr) if end
    }
    assert hosts == {"127.0.0.1"}


@pytest.mark.slow
def test_a_candidate_under_which_every_worker_dies_costs_one_verdict(
    cluster, users_files, tmp_path
):
    with cluster.optimize(tmp_path, *users_files, "--budget", "2") as driver:
        wait_for_start(driver)
        for _ in range(3):
            victim = cluster.judging_worker()
            victim.kill()
            victim.wait(60)
        said = driver.stdout.read()
    assert "3 workers in turn died while judging it" in said
    assert "Traceback" not in said


@pytest.mark.slow
def test_an_interrupt_ends_the_workers_and_the_campaign_goes_on(cluster, users_files, tmp_path):
    with cluster.optimize(tmp_path, *users_files, "--budget", "2") as driver:
        wait_for_start(driver)
        worker = cluster.judging_worker()
        driver.send_signal(signal.SIGINT)
        said = driver.stdout.read()
    assert (driver.returncode, "Traceback" in said) == (130, False), said
    worker.wait(60)
    with cluster.optimize(tmp_path, "--resume") as driver:
        assert "2 candidates judged" in driver.stdout.read()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "why"),
    [(["--device", "gpu"], 3, "has no GPU"), (["--set", "depth=3"], 2, "depth")],
)
def test_what_the_cluster_cannot_do_is_named(cluster, users_files, tmp_path, words, status, why):
    with cluster.optimize(tmp_path, *users_files, *words) as driver:
        said = driver.stdout.read()
    assert (driver.returncode, why in said, "Traceback" in said) == (status, True, False), said


@pytest.mark.parametrize("address", ["local", "", "127.0.0.1", "127.0.0.1:x", "http://127.0.0.1:1"])
def test_what_is_no_address_never_reaches_ray(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    said = lanewise("optimize", "add", "--ray", address)
    assert (said.status, "is not the address of a running cluster" in said.stderr) == (2, True)


def test_a_cluster_that_is_not_there_is_told_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        said = lanewise("optimize", "add", "--ray", f"127.0.0.1:{unheard.getsockname()[1]}")
    assert (said.status, "Connection refused" in said.stderr) == (3, True)
