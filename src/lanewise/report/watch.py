"""`lanewise.watch`: the report of `lanewise run`, for launches from Python."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lanewise.devices.sim import Watcher, watching
from lanewise.report.inline import inline_page, inline_text
from lanewise.report.run import run_text
from lanewise.report.run_json import kernel_document, run_document
from lanewise.results.errors import InputError
from lanewise.results.findings import Finding, causes
from lanewise.results.runs import RunResult, checks_made, kernel_runs


class Record(dict[str, Any]):
    """An object of the JSON report, whose fields are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no field {name!r}; the fields are {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return list(self)


def _with_attributes(value: object) -> Any:
    if isinstance(value, dict):
        return Record({name: _with_attributes(each) for name, each in value.items()})
    return list(map(_with_attributes, value)) if isinstance(value, list) else value


class Report:
    """What the simulated launches inside a `watch` have shown so far."""

    def __init__(self, watcher: Watcher):
        self._watcher = watcher

    @property
    def findings(self) -> tuple[Finding, ...]:
        return causes(self._watcher.findings)

    @property
    def kernels(self) -> tuple[Record, ...]:
        """One for each kernel and launch shape, with the fields that the JSON report gives it."""
        return tuple(_with_attributes(kernel_document(it)) for it in self._result().kernels)

    @property
    def checks(self) -> str:
        """Either "full", or "sampled" if races were looked for in only some blocks or launches."""
        return checks_made(self._watcher.checks, self._watcher.launches)

    def to_dict(self) -> dict[str, object]:
        """The document that `lanewise run --json` writes."""
        return run_document(self._result())

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the page that `lanewise run --html` writes."""
        from lanewise.report.page import page_html

        html = page_html(self._result())
        try:
            Path(path).write_text(html, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {os.fspath(path)}: {error.strerror}") from error

    def __str__(self) -> str:
        return run_text(self._result())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        from lanewise.report.page import page_html

        result = self._result()
        return inline_text(run_text(result)) + inline_page(page_html(result), is_open=False)

    def _result(self) -> RunResult:
        watcher = self._watcher
        targets = list(dict.fromkeys(machine.target for machine in watcher.inspectors))
        return RunResult(
            device=", ".join(f"sim:{target.name}" for target in targets) or "sim",
            simulated=True,
            program_status=0,
            checks=checks_made(watcher.checks, watcher.launches),
            findings=self.findings,
            kernels=kernel_runs(watcher.launches, "predicted"),
            product=", ".join(target.product for target in targets) or None,
        )


@contextlib.contextmanager
def watch(thorough: bool = False) -> Iterator[Report]:
    """Observe the simulated launches inside: their bugs, counters and predicted times.

        with lanewise.watch() as report:
            module.block_sum[grid, block](out, x)
        print(report)

    A bug goes into `report.findings` instead of raising. `thorough` observes every block of every
    launch, however long that takes.
    """
    watcher = Watcher("thorough" if thorough else "default")
    with watching(watcher):
        yield Report(watcher)
