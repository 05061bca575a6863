"""Runs a verb in this process, which is quick, for the verbs that start no program."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

from lanewise.cli import main


@dataclass(frozen=True)
class Said:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def lanewise(*words):
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["lanewise", *map(str, words)]),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code or 0
    return Said(status, stdout.getvalue(), stderr.getvalue())
