"""Tests keep their build products apart from the user's, and skip what needs a GPU without one."""

import os
import resource
from pathlib import Path

import pytest


def pytest_configure(config):
    os.environ.setdefault("LANEWISE_HOME", str(config.rootpath / ".lanewise_cache"))
    os.environ.pop("LANEWISE_DEVICE", None)
    os.environ["LANEWISE_TRACEBACK"] = "1"


def pytest_runtest_setup(item):
    # A library that an earlier test loaded may have lifted the limit, and then a program that
    # overflows its stack takes all memory first.
    _, most = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, most))
    has_gpu = any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg"))
    if item.get_closest_marker("gpu") and not has_gpu:
        pytest.skip("needs a GPU")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty one, with the test's own folder as the current one."""
    from lanewise.records.store import Store

    monkeypatch.setenv("LANEWISE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return Store()
