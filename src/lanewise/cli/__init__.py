"""The command line: one small module a verb, which parses, calls the library and prints."""

from __future__ import annotations

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from lanewise.cli.bench import bench
from lanewise.cli.completion import rejoin_bash_words
from lanewise.cli.doctor import doctor
from lanewise.cli.documents import tell
from lanewise.cli.examples import examples
from lanewise.cli.judge import judge
from lanewise.cli.mcp import mcp
from lanewise.cli.model import model
from lanewise.cli.optimize import optimize
from lanewise.cli.parser import Verb, Verbs
from lanewise.cli.problems import problems
from lanewise.cli.run import PARSING_OF_RUN, run
from lanewise.cli.runs import runs
from lanewise.cli.tune import tune
from lanewise.results.errors import LanewiseError, UnsupportedError

INTERRUPTED = 130

app = typer.Typer(
    cls=Verbs,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings=PARSING_OF_RUN)(run)
app.command()(bench)
app.command()(judge)
app.command()(optimize)
app.command()(mcp)
app.command()(model)
app.command()(tune)
app.add_typer(runs, name="runs", cls=Verbs)
app.command()(doctor)
app.command()(problems)
app.command()(examples)
for _verb in (*app.registered_commands, *runs.registered_commands):
    _verb.cls = Verb


def _show_version(wanted: bool) -> None:
    if wanted:
        import lanewise

        print(lanewise.__version__)
        raise typer.Exit


@app.callback()
def _lanewise(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Take a HIP or Triton kernel from its first run to the hardware limit.

    No GPU is needed. Each verb has its own --help.

    \b
    Examples:
      lanewise examples       # a course to start with
      lanewise run prog.hip   # its bugs, and why it is slow
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # what it cannot encode is spelled out
        sys.stdout.reconfigure(errors="backslashreplace")
    rejoin_bash_words()
    try:
        app(prog_name="lanewise")
    except LanewiseError as error:
        tell(str(error))
        sys.exit(error.exit_status)
    except KeyboardInterrupt:
        tell("interrupted")
        sys.exit(INTERRUPTED)
    except Exception as error:  # Python's own status, 1, would blame the user's kernel
        if os.environ.get("LANEWISE_TRACEBACK"):
            raise
        tell(str(failure := _unforeseen(error)))
        sys.exit(failure.exit_status)


def _unforeseen(error: Exception) -> LanewiseError:
    import traceback

    frame = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    return UnsupportedError(
        f"stopped by {what} ({Path(frame.filename).name}:{frame.lineno})",
        fix="if `lanewise doctor` finds no cause, it is a fault in Lanewise; "
        "LANEWISE_TRACEBACK=1 shows where",
    )
