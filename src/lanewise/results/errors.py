"""Every error that Lanewise raises on purpose. Each carries the command line's exit status."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.results.findings import Finding, Location

_OURS = __file__.rpartition("results")[0]


class LanewiseError(Exception):
    """What went wrong, where in the user's source if that is known, and what to try."""

    exit_status = 3

    def __init__(self, message: str, *, where: Location | None = None, fix: str | None = None):
        super().__init__(message)
        self.message = message
        self.where = where
        self.fix = fix

    def __str__(self) -> str:
        place = f"{self.where}: " if self.where else ""
        return place + self.message + (f"\n  fix: {self.fix}" if self.fix else "")

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the caller's lines, and none of IPython's or ours."""
        import traceback

        frames = traceback.extract_tb(self.__traceback__)
        theirs = [
            it
            for it in frames
            if not it.filename.startswith(_OURS) and "/IPython/" not in it.filename
        ]
        lines = [
            f"line {it.lineno}: {it.line}"
            for it in theirs
            if "get_ipython()" not in (it.line or "")
        ]
        return [*lines, f"{type(self).__name__}: {self}"]


class InputError(LanewiseError, ValueError):
    """The input cannot be used: a missing file, a wrong flag, an argument of the wrong type."""

    exit_status = 2


class CompileError(InputError):
    """The source does not compile or link. The message holds the compiler's own diagnostics."""


class UnsupportedError(LanewiseError):
    """This machine or Lanewise cannot do it: no GPU, no compiler, an intrinsic that we lack."""


class OutOfMemoryError(LanewiseError, MemoryError):
    """An allocation does not fit in the device's memory, or in this machine's."""


class KernelError(LanewiseError):
    """A launch was refused or went wrong."""

    exit_status = 1

    def __init__(self, findings: Sequence[Finding]):
        super().__init__("\n".join(map(str, findings)))
        self.findings = tuple(findings)
