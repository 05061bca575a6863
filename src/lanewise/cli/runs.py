"""`lanewise runs`: list, show, compare, replay, export and import the runs that are kept."""

from __future__ import annotations

import contextlib
import enum
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lanewise.cli.documents import (
    STANDARD_OUTPUT,
    JsonFile,
    check_destination,
    present,
    status_line,
    tell,
    write,
)
from lanewise.cli.options import HtmlFile, device_option
from lanewise.results.errors import InputError

if TYPE_CHECKING:
    from lanewise.records.store import Store
    from lanewise.results.campaigns import Replay
    from lanewise.results.records import StoredRun

ROWS_ON_A_TERMINAL = 20
CAMPAIGN = "optimize"

runs = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    help="List, show, compare and replay earlier runs.\n\n\b\nExamples:\n"
    "  lanewise runs list\n  lanewise runs compare last~1 last",
)

_WHICH = "A run's id; last, last~1 and so on; or a file that `runs import` would read."
Run = Annotated[str, typer.Argument(metavar="ID", help=_WHICH)]


class Format(enum.StrEnum):
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"
    MD = "md"


@runs.command("list")
def list_runs(
    search: Annotated[
        str | None, typer.Argument(help="Only runs with this text in their subject or device.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help="Only runs of this verb, such as bench.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"At most so many. [default: {ROWS_ON_A_TERMINAL} on a terminal]"),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every run.")] = False,
    json_file: JsonFile = None,
) -> None:
    """List the runs, newest first.

    \b
    Examples:
      lanewise runs list softmax --kind bench
    """
    from lanewise.records.store import Selection
    from lanewise.report.stored.listing import list_json, list_text

    store = _store(json_file)
    is_page = limit is None and not everything and json_file is None and sys.stdout.isatty()
    selection = Selection(ROWS_ON_A_TERMINAL + 1 if is_page else limit, kind, search)

    def text() -> str:
        if not (found := store.list(selection)):
            return f"no run {'matches' if kind or search else 'is kept yet'} in {store.path}"
        if is_page and len(found) > ROWS_ON_A_TERMINAL:
            return list_text(found[:-1]) + "\n(there are more; --all lists them)"
        return list_text(found)

    present(text, json_file, lambda: list_json(store.list_json(selection)))


@runs.command()
def show(
    run: Run,
    everything: Annotated[bool, typer.Option("--all", help="Every row and counter.")] = False,
    attempt: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Of a campaign: its prompt, source and verdict."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="Write a campaign's results there."),
    ] = None,
    json_file: JsonFile = None,
    html_file: HtmlFile = None,
) -> None:
    """Show a run's conditions and times, or a campaign.

    \b
    Examples:
      lanewise runs show last
      lanewise runs show 12 --attempt 3
    """
    from lanewise.report.stored.run import show_text

    found = _find(store := _store(json_file, run), run)
    if found.record.kind == CAMPAIGN or (attempt, output, html_file) != (None, None, None):
        check_destination(html_file, store.path, run)
        text = _show_campaign(found, attempt, output, html_file)
    else:
        text = show_text(found, everything)
    present(lambda: text, json_file, lambda: _exported_json(found))


def _show_campaign(
    run: StoredRun, attempt: int | None, output: str | None, html_file: str | None
) -> str:
    from lanewise.agent.outputs import write_outputs
    from lanewise.records.campaigns import history_of
    from lanewise.report.campaign.page import page_html
    from lanewise.report.campaign.text import attempt_text, history_text

    history = history_of(run)
    if attempt is not None and attempt > len(history.attempts):
        raise InputError(f"there is no attempt {attempt}: the last is {len(history.attempts)}")
    files = None if output is None else write_outputs(history, Path(output))
    if html_file is not None:
        write(html_file, page_html(history))
    if attempt is None:
        return history_text(history, files)
    return attempt_text(history, history.attempt(attempt))


@runs.command("replay")
def replay_run(
    run: Run,
    measure: Annotated[
        bool, typer.Option("--measure", help="Also judge them again. This runs their code.")
    ] = False,
    device: Annotated[str | None, device_option("the campaign's own kind")] = None,
    json_file: JsonFile = None,
) -> None:
    """Make a campaign's decisions again from its ledger.

    \b
    Examples:
      lanewise runs replay last
      lanewise runs replay campaign.json --measure --device gpu
    """
    from lanewise.agent.replay import replay
    from lanewise.report.campaign.document import replay_json
    from lanewise.report.campaign.text import replay_text

    if device is not None and not measure:
        raise InputError("a replay needs no --device", fix="add --measure to judge them again")
    stored = _load(_store(json_file, run), run)
    if stored.ledger and stored.record.kind != CAMPAIGN and not measure:
        _check_ledger(stored, json_file)
        return
    found = replay(stored)
    if measure and found.agrees:
        found = _remeasured(found, device)
    present(lambda: replay_text(found), json_file, lambda: json.dumps(replay_json(found), indent=1))
    if not found.agrees:
        raise typer.Exit(1)


def _remeasured(found: Replay, device: str | None) -> Replay:
    from lanewise.agent.remeasuring import remeasure
    from lanewise.agent.workers.local import LocalWorkers
    from lanewise.devices.selection import choose_device

    then = found.history.statement
    choice = choose_device(device, default=then.device if then.simulated else "auto")
    with contextlib.closing(LocalWorkers([choice.name])) as workers, status_line() as status:
        return remeasure(found, workers, status.update)


def _check_ledger(run: StoredRun, json_file: str | None) -> None:
    """Of a run that is no campaign, only that it is as it was written."""
    from lanewise.records.exchange import FORMAT
    from lanewise.records.ledger import faults_of

    faults = faults_of(run.ledger)
    whole = f"The {len(run.ledger):,} entries of its ledger are as they were written."
    document = {"format": FORMAT, "id": run.id, "agrees": not faults, "faults": faults}
    present(lambda: "\n".join(faults) or whole, json_file, lambda: json.dumps(document, indent=1))
    if faults:
        raise typer.Exit(1)


@runs.command()
def compare(
    before: Annotated[str, typer.Argument(metavar="A", help=_WHICH)],
    after: Annotated[str, typer.Argument(metavar="B", help="The later run, likewise.")],
    fail_on_regression: Annotated[
        bool,
        typer.Option("--fail-on-regression", help="Exit with 1 if B is slower, or newly wrong."),
    ] = False,
    threshold: Annotated[
        str, typer.Option(metavar="PERCENT", help="The least change that counts.")
    ] = "2%",
    json_file: JsonFile = None,
) -> None:
    """Say what is faster or slower in B than in A.

    \b
    Examples:
      lanewise runs compare last~1 last
      lanewise runs compare baseline.json last --fail-on-regression
    """
    from lanewise.measure.regressions import compare_runs
    from lanewise.report.stored.comparison import comparison_json, comparison_text

    if not (percent := re.fullmatch(r"\s*([0-9]{1,6}(?:\.[0-9]*)?|\.[0-9]+)\s*%?", threshold)):
        raise InputError(f"--threshold takes a percentage, such as 5, not {threshold!r}")
    store = _store(json_file, before, after)
    old, new = (_comparable(_find(store, it)) for it in (before, after))
    found = compare_runs(old, new, float(percent[1]) / 100)
    present(
        lambda: comparison_text(found),
        json_file,
        lambda: json.dumps(comparison_json(found), indent=1),
    )
    if fail_on_regression and found.regressions:
        raise typer.Exit(1)
    if fail_on_regression and not any(change.speed for change in found.changes):
        raise InputError("the two runs have no time in common, so nothing was checked")


@runs.command()
def export(
    run: Run,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format", case_sensitive=False, help="[default: by the file's ending, else json]"
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="[default: standard output]"),
    ] = None,
    json_file: JsonFile = None,
) -> None:
    """Write a run whole as JSON, or as CSV or Markdown.

    \b
    Examples:
      lanewise runs export last -o campaign.json
      lanewise runs export 12 -o run.csv
    """
    from lanewise.report.stored.exports import to_csv, to_markdown

    store = _store(json_file, run)
    check_destination(output, store.path, run)
    has_text = json_file is None or output or form not in (None, Format.JSON)
    if has_text and json_file == (output or STANDARD_OUTPUT):
        raise InputError("--json and the export would be written together", fix="add -o FILE")
    found = _find(store, run)
    if json_file is not None:
        write(json_file, _exported_json(found) + "\n")
    if has_text:
        match form or Path(output or "").suffix.lower().removeprefix("."):
            case Format.CSV:
                text = to_csv(found)
            case Format.MARKDOWN | Format.MD:
                text = to_markdown(found)
            case _:
                text = _exported_json(found) + "\n"
        write(output or STANDARD_OUTPUT, text)


@runs.command("import")
def import_file(
    file: Annotated[
        str,
        typer.Argument(
            help="From rocprofv3, rocprof or ncu --csv; a log of RESULT lines; or an exported run."
        ),
    ],
    json_file: JsonFile = None,
) -> None:
    """Keep a profiler's file, or an exported run.

    \b
    Examples:
      lanewise runs import kernel_trace.csv
      lanewise runs import campaign.json
    """
    from lanewise.measure.profilers.files import read_run
    from lanewise.records.database import StoreError
    from lanewise.report.stored.run import import_json, import_text

    store = _store(json_file, file)
    run, failure = _completed(read_run(Path(file))), None
    try:
        run = replace(run, id=store.save(run.record, run.created, run.ledger))
    except StoreError as error:
        failure = error
    present(lambda: import_text(run), json_file, lambda: json.dumps(import_json(run), indent=1))
    for note in run.record.notes:
        tell(f"note: {note}")
    if run.record.kind == CAMPAIGN and not _agrees(run):
        tell(f"its ledger disagrees with itself: `lanewise runs replay {file}` says where")
    if failure:
        raise StoreError(f"this run was not kept: {failure.message}", fix=failure.fix)


def _store(destination: str | None, *inputs: str) -> Store:
    from lanewise.records.store import Store

    store = Store()
    check_destination(destination, store.path, *inputs)
    return store


def _agrees(run: StoredRun) -> bool:
    from lanewise.agent.replay import replay

    return replay(run).agrees


def _completed(run: StoredRun) -> StoredRun:
    """Only a campaign's ledger is stored. Its times and its document follow from that."""
    if run.record.kind != CAMPAIGN:
        return run
    from lanewise.records.campaigns import history_of
    from lanewise.report.campaign.document import whole_record

    whole = whole_record(run.record, history_of(run))
    return replace(run, record=whole) if run.record.document is None else run


def _comparable(run: StoredRun) -> StoredRun:
    """Of two campaigns, only the best are alike."""
    best = tuple(it for it in run.record.measurements if it.name == "best")
    is_campaign = run.record.kind == CAMPAIGN
    return replace(run, record=replace(run.record, measurements=best)) if is_campaign else run


def _find(store: Store, spelling: str) -> StoredRun:
    return _completed(_load(store, spelling))


def _load(store: Store, spelling: str) -> StoredRun:
    if re.fullmatch(r"[0-9]+|last(~[0-9]+)?", spelling) or not os.path.lexists(spelling):
        return store.find(spelling)
    from lanewise.measure.profilers.files import read_run

    return read_run(Path(spelling))


def _exported_json(run: StoredRun) -> str:
    from lanewise.records.exchange import to_document

    return json.dumps(to_document(run), indent=1)
