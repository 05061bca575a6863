"""A pytest session on the simulator: an error finding fails the test that caused it."""

from __future__ import annotations

import json
import os
import pickle
from collections.abc import Generator
from dataclasses import astuple
from typing import Any

import pytest

from lanewise.devices.selection import choose_device
from lanewise.programs.journal import Journal
from lanewise.programs.messages import GaveUp, LaunchEnded, Message
from lanewise.programs.scripts import imports
from lanewise.programs.scripts.failures import absent_libraries, missing_library, our_lack
from lanewise.programs.scripts.run import Settings, simulated_result
from lanewise.programs.scripts.simulation import Simulation
from lanewise.programs.supervisor import Ending
from lanewise.report.phrases import printable
from lanewise.report.run import summary_text
from lanewise.results.errors import LanewiseError
from lanewise.results.findings import Finding, causes

NAME = "lanewise-session"
# xdist's workers learn the settings from the variable, and send their news back under the key.
VARIABLE, KEY = "LANEWISE_PYTEST", "lanewise"

Wrapper = Generator[None, object, object]


def start(config: pytest.Config, device: str | None, thorough: bool) -> None:
    """Under `lanewise run`, the simulation has begun already, and that gives the report."""
    if config.pluginmanager.has_plugin(NAME):
        return
    imports.come_first()
    simulation, journal = Simulation.current, None
    try:
        chip = None if device is None else choose_device(device).chip
    except LanewiseError as error:
        raise pytest.UsageError(f"--lanewise: {error}") from None
    if simulation is None:
        settings = Settings("thorough" if thorough else "default")
        if VARIABLE in os.environ and "PYTEST_XDIST_WORKER" in os.environ:
            chip, *fields = json.loads(os.environ[VARIABLE])
            settings = Settings(*fields)
        if not chip:  # the tests are to have the real GPU
            return
        journal = Journal()
        simulation = Simulation(chip, settings, journal.add)
        simulation.begin()
    elif chip not in (None, simulation.chip, simulation.target.name):
        raise pytest.UsageError(f"--lanewise={device} contradicts --device sim:{simulation.chip}")
    if absent := absent_libraries():  # or importorskip would leave a session that looks well
        simulation.note(str(absent))
    os.environ[VARIABLE] = json.dumps([simulation.chip, *astuple(simulation.settings)])
    config.pluginmanager.register(Session(simulation, journal), NAME)


class Session:
    def __init__(self, simulation: Simulation, journal: Journal | None):
        self._simulation, self._journal = simulation, journal
        self._messages: list[Message] = []
        self._findings: list[Finding] = []
        self._outside_tests: list[Finding] = []
        simulation.listeners.append(self._hear)

    def _hear(self, message: Message) -> None:
        self._messages.append(message)
        if isinstance(message, LaunchEnded):
            self._findings += message.findings

    def pytest_report_header(self) -> str:
        target = self._simulation.target
        return f"lanewise: the GPU is sim:{target.name} (simulated {target.product})"

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        error = call.excinfo.value if call.excinfo else None
        if error and (lack := missing_library(error.__cause__ or error)):
            self._simulation.tell(GaveUp(lack))
            pytest.exit(f"lanewise: {lack}", lack.exit_status)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        self._outside_tests += self._findings
        return (yield from self._checked(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        return (yield from self._checked(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        return (yield from self._checked(item, "teardown"))

    def _checked(self, item: pytest.Item, phase: str) -> Wrapper:
        """A test that has failed by itself keeps its failure, with the findings beneath it."""
        self._findings.clear()
        try:
            outcome = yield
        except BaseException as error:
            if not missing_library(error) and (lack := our_lack(error)):
                raise pytest.fail.Exception(printable(f"lanewise: {lack}"), pytrace=False) from None
            if self._findings:
                item.add_report_section(phase, "by lanewise", _told(self._findings))
            raise
        finally:
            found, self._findings = self._findings, []
        if _has_error(found):
            pytest.fail(_told(found), pytrace=False)
        return outcome

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """An error while a module was being imported has no test to fail."""
        self._outside_tests += self._findings
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput[KEY] = pickle.dumps((self._messages, self._outside_tests))
        if _has_error(self._outside_tests) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._journal and not self._journal.error(Ending(0)):
            simulation = self._simulation
            result = simulated_result(
                self._journal, Ending(0), simulation.target, simulation.checks
            )
            terminalreporter.section("lanewise")
            terminalreporter.line(summary_text(result))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).get(KEY):
            messages, outside_tests = pickle.loads(sent)
            for message in messages:
                self._simulation.listeners[0](message)
            self._outside_tests += outside_tests


def _has_error(findings: list[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _told(findings: list[Finding]) -> str:
    return printable("\n\n".join(map(str, causes(findings))))
