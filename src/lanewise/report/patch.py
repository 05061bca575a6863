"""The end of `lanewise optimize SCRIPT --kernel NAME`, as text."""

from __future__ import annotations

from collections.abc import Iterator

from lanewise.report.columns import aligned
from lanewise.report.phrases import counted, duration, printable
from lanewise.results.patches import Patch, ScriptTime

MOST_DIFF_LINES = 60


def patch_text(patch: Patch) -> str:
    parts = []
    if patch.diff and len(patch.diff.splitlines()) <= MOST_DIFF_LINES:
        parts.append("\n".join(patch.diff.splitlines()))
    if patch.before and patch.after:
        rows = [[f"{patch.script}, {patch.time_is}", "before", "after", "speed"]]
        rows += _rows(patch.kernel, patch.before, patch.after)
        parts.append("\n".join(aligned(rows, "<>>>")))
    parts.append("\n".join(f"note: {it}" for it in patch.notes))
    if patch.failure:
        parts.append(f"There is no patch to apply: {patch.failure}")
    elif patch.command:
        parts.append(f"Your files are as they were. To apply the patch:\n  {patch.command}")
    else:
        parts.append(f"Nothing was faster than {patch.kernel} as it is, so there is no patch.")
    return printable("\n\n".join(filter(None, parts)))


def _rows(kernel: str, before: ScriptTime, after: ScriptTime) -> Iterator[list[str]]:
    """A script that launches until some time has passed, as do_bench does, has no one total."""
    old, new = before.kernel_us, after.kernel_us
    if old and new and before.launches == after.launches:
        yield _row(f"{kernel}, {counted(before.launches, 'launch')}", old, new)
        if before.device_us and after.device_us and before.device_us > old:
            yield _row("all kernels", before.device_us, after.device_us)
    elif old and new:
        yield [f"launches of {kernel}", f"{before.launches:,}", f"{after.launches:,}", ""]
        yield _row("their mean time", old / before.launches, new / after.launches)
    if (old := before.wall_s) and (new := after.wall_s):
        yield ["the whole script", f"{old:.2f} s", f"{new:.2f} s", f"{old / new:.2f}x"]


def _row(label: str, before_us: float, after_us: float) -> list[str]:
    return [label, duration(before_us), duration(after_us), f"{before_us / after_us:.2f}x"]
