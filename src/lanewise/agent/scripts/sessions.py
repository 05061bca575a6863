"""The runs of the user's script: one to capture its launches, and some to time it at the end."""

from __future__ import annotations

import os
import pickle
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.agent.scripts.diffs import unified
from lanewise.agent.scripts.hosting import REFUSAL, Captured, Logged
from lanewise.agent.scripts.patching import patched_texts
from lanewise.agent.scripts.recording import EXCERPT, INDEX, Recording, load_recording
from lanewise.devices.selection import DeviceChoice, choose_device
from lanewise.programs.scripts.run import Settings, run_script
from lanewise.programs.scripts.script import load_script
from lanewise.records.secrets import redacted
from lanewise.results.campaigns import History
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError
from lanewise.results.patches import Patch, ScriptTime
from lanewise.results.runs import KernelRun, RunResult, TimeIs
from lanewise.results.verdicts import Assignment
from lanewise.targets.home import home

LOADER = "lanewise.agent.scripts.problem:load"  # ledgers hold this name, so it must stay
PATCH = "script.patch"
KEPT_RECORDINGS = 8
TOLD_LINES, TOLD_BYTES = 12, 4000
SHORT_SCRIPT_S = 30
ONLY_THESE_SHAPES = (
    "It was checked on the shapes that this run of the script had, and on no others."
)
SLOWER = (
    "Over all of the script's launches it is slower, though it won on the shape that was timed."
)

Tell = Callable[[str], object]


class ScriptError(LanewiseError):
    """The script does not run to its end."""

    exit_status = 1


def prepare(
    script: str, kernel: str, arguments: Sequence[str], device: str | None, tell: Tell
) -> tuple[Assignment, Path]:
    """The problem, and the file to start from."""
    if Path(script).suffix != ".py":
        raise InputError(
            f"--kernel takes a Triton kernel from a Python script, and {script} is none"
        )
    loaded, choice = load_script(script, arguments), choose_device(device)
    folder = _new_folder(kernel)
    captured = Captured(
        **vars(loaded),
        cwd=str(Path.cwd()),
        log=folder / "capture.log",
        kernel=kernel,
        folder=folder,
        is_simulated=choice.kind == "sim",
    )
    try:
        _run(captured, choice, Settings(checks="none"))
        if (folder / REFUSAL).exists():
            raise pickle.loads((folder / REFUSAL).read_bytes())
        if not (folder / INDEX).exists():
            raise ScriptError(f"{script} ended its process before its launches could be kept")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    recording = load_recording(folder)
    for at, launch in enumerate(recording.launches):
        use = "checked" if at else "checked and timed"
        tell(f"captured {kernel} on {launch} (x{launch.count:,}), to be {use}")
    for note in recording.notes:
        tell(note)
    return Assignment(str(folder), device, loader=LOADER), folder / EXCERPT


def conclude(history: History, outputs: Path) -> Patch:
    """Writes the patch among the campaign's `outputs`, and leaves the user's files alone."""
    folder, statement = Path(history.task.assignment.problem), history.statement
    recording, first, best = load_recording(folder), history.first, history.incumbent
    time_is: TimeIs = "predicted" if statement.simulated else "measured"
    patch = Patch(recording.script, recording.kernel, time_is)
    (outputs / PATCH).unlink(missing_ok=True)  # of an earlier sitting
    if not first or not best:
        return replace(patch, failure=f"the judge has not passed {recording.kernel} as it is")
    try:
        texts = patched_texts(recording, (folder / EXCERPT).read_text("utf-8"), best.source)
        if not texts:
            return patch
        root, diff = _diff(recording, texts)
        patch = replace(patch, diff=diff.decode(errors="replace"))
        before, after = _times(recording, texts, folder, choose_device(statement.device))
    except (UnsupportedError, ScriptError) as error:
        return replace(patch, failure=str(error))
    (file := outputs / PATCH).write_bytes(diff)
    elsewhere = "" if root == Path.cwd() else f" -d {shlex.quote(str(root))}"
    keeps_line_ends = " --binary" * (b"\r\n" in diff)
    command = f"patch{elsewhere}{keeps_line_ends} -p1 < {shlex.quote(str(file))}"
    is_slower = (after.kernel_us or 0) * before.launches > (before.kernel_us or 0) * after.launches
    notes = (ONLY_THESE_SHAPES, *[SLOWER] * is_slower)
    return replace(patch, file=str(file), command=command, before=before, after=after, notes=notes)


def _new_folder(kernel: str) -> Path:
    """Recordings are large, so only the newest are kept, for campaigns that may be resumed."""
    if not kernel.isidentifier():
        raise InputError(f"--kernel takes the name of a function, and {kernel[:80]!r} is none")
    try:
        (shelf := home() / "recordings").mkdir(parents=True, exist_ok=True)
        for old in sorted(shelf.iterdir(), key=os.path.getmtime)[: 1 - KEPT_RECORDINGS]:
            shutil.rmtree(old, ignore_errors=True)
        return Path(tempfile.mkdtemp(prefix=f"{kernel[:80]}-", dir=shelf))
    except OSError as error:
        fix = "set LANEWISE_HOME to a folder that can be written"
        raise UnsupportedError(f"cannot keep the launches: {error}", fix=fix) from error


def _diff(recording: Recording, texts: Mapping[str, str]) -> tuple[Path, bytes]:
    """From the current folder, if the files are under it."""
    paths = {name: Path(recording.cwd, name).resolve() for name in texts}
    root = Path.cwd()
    if not all(it.is_relative_to(root) for it in paths.values()):
        root = Path(os.path.commonpath([it.parent for it in paths.values()]))
    old, new = ({paths[name]: it[name] for name in texts} for it in (recording.texts, texts))
    return root, unified(old, new, root)


def _times(
    recording: Recording, texts: Mapping[str, str], folder: Path, device: DeviceChoice
) -> tuple[ScriptTime, ScriptTime]:
    """A short script runs twice each way, and the quicker counts: the first run may compile."""
    loaded = load_script(str(Path(recording.cwd, recording.script)), recording.arguments)
    named = vars(replace(loaded, name=recording.script))
    old = Logged(**named, cwd=recording.cwd, log=folder / "before.log")
    new = replace(old, text=texts.get(old.name, old.text), patched=texts, log=folder / "after.log")

    def timed(script: Logged) -> ScriptTime:
        began = time.monotonic()
        result = _run(script, device, Settings())
        wall_s = None if result.simulated else time.monotonic() - began
        own = [it for it in result.kernels if it.name == recording.kernel]
        launches = sum(it.launches for it in own)
        return ScriptTime(launches, _total_us(own), _total_us(result.kernels), wall_s)

    after, before = timed(new), timed(old)
    if before.wall_s and before.wall_s < SHORT_SCRIPT_S:
        before = min(before, timed(old), key=lambda it: it.wall_s or 0)
        after = min(after, timed(new), key=lambda it: it.wall_s or 0)
    return before, after


def _total_us(kernels: Sequence[KernelRun]) -> float | None:
    return sum((it.time_us or 0) * it.launches for it in kernels) or None


def _run(script: Logged, device: DeviceChoice, settings: Settings) -> RunResult:
    """Its log is not kept: the script has the user's keys, and may print them."""
    try:
        result = run_script(script, device, settings, timeout_s=None)
        printed = script.log.read_bytes()[-TOLD_BYTES:] if script.log.exists() else b""
    finally:
        script.log.unlink(missing_ok=True)
    if result.error:
        raise result.error
    if result.program_status == 0:
        return result
    said = redacted(printed.decode(errors="replace")).splitlines()[-TOLD_LINES:]
    said += [str(it) for it in result.findings if it.severity == "error"]
    when = "with the change, " * bool(script.patched)
    raise ScriptError(
        "\n  ".join([f"{when}{script.name} ends with status {result.program_status}", *said])
    )
