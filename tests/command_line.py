"""Runs `lanewise run` as a user does: in a process of its own, with real standard streams."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

LANEWISE = [sys.executable, "-P", "-c", "from lanewise.cli import main; main()"]
SOURCES = Path(__file__).parent / "programs" / "sources"


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str
    document: dict | None

    @property
    def findings(self):
        return [(it["kind"], it["severity"], it["line"]) for it in self.document["findings"]]


def run(*words, stdin="", cwd=None, env=None, script_raises=False):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = subprocess.run(
            [*LANEWISE, "run", "--json", report, *words],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env=os.environ | (env or {}),
            timeout=600,
            check=False,
        )
        document = json.loads(report.read_text()) if report.exists() else None
    assert ("Traceback" in done.stderr) == script_raises, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr, document)


def line_of(source, mark):
    """The number of the one line that ends with the comment `// mark`."""
    lines = source.read_text().splitlines()
    (number,) = [at for at, line in enumerate(lines, 1) if line.endswith(f"// {mark}")]
    return number
