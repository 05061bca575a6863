"""`pytest --lanewise=sim`. Every pytest loads this file, so it imports nothing until asked."""

from __future__ import annotations

import os
import sys

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("lanewise", "running GPU tests on Lanewise's simulator")
    group.addoption(
        "--lanewise",
        metavar="DEVICE",
        help="run GPU tests on sim or sim:CHIP; with auto, only if there is no GPU",
    )
    group.addoption(
        "--lanewise-thorough",
        action="store_true",
        help="look for races in every block of every launch",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py asks torch whether there is a GPU."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    """For a project that names the plug-in in its conftest.py."""
    _start(config, config.option)


def _start(config: pytest.Config, options: object) -> None:
    device = getattr(options, "lanewise", None)
    if device is not None or _is_simulating() or _is_simulations_worker():
        from lanewise.report.pytest_session import start

        start(config, device, getattr(options, "lanewise_thorough", False))


def _is_simulating() -> bool:
    """As it is under `lanewise run`."""
    module = sys.modules.get("lanewise.programs.scripts.simulation")
    return module is not None and module.Simulation.current is not None


def _is_simulations_worker() -> bool:
    return "LANEWISE_PYTEST" in os.environ and "PYTEST_XDIST_WORKER" in os.environ
