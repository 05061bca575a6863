"""A run's result as the text that follows the program's own output."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from lanewise.report import phrases
from lanewise.report.columns import aligned
from lanewise.report.phrases import duration, extent, printable, shortened
from lanewise.report.sources import Sources, machine_code
from lanewise.results.findings import Location
from lanewise.results.profiles import Profile
from lanewise.results.runs import KernelRun, RunResult

MAX_FINDINGS = 20
MAX_KERNEL_ROWS = 10
MAX_EXPLAINED = 3
MAX_LINES = 3
MAX_NAME_WIDTH = 48
WIDTH = 100
LABEL_WIDTH = 13
# A kernel or a line with less than this share of the time is not worth the reader's.
SMALL_SHARE = 0.05


def run_text(result: RunResult) -> str:
    parts = _findings(result)
    parts.append("\n".join([_headline(result), *_kernel_table(result), *_caveats(result)]))
    explained = _worth_explaining(result)
    parts += [
        "\n".join(_explanation(kernel, kernel.profile)) for kernel in explained if kernel.profile
    ]
    parts += [
        "\n".join([_title(it), *_resources(it, with_remedy=False)]) for it in _only_measured(result)
    ]
    of_kernels = (note for kernel in explained for note in phrases.kernel_notes(kernel))
    if notes := dict.fromkeys([*result.notes, *of_kernels]):
        parts.append("\n".join(_wrapped(note, "note: ") for note in notes))
    return printable("\n\n".join(parts))


def summary_text(result: RunResult) -> str:
    """For a test session, which is about bugs and not about speed."""
    launches = phrases.counted(sum(it.launches for it in result.kernels), "launch")
    names = phrases.counted(len({it.name for it in result.kernels}), "kernel")
    lines = [_headline(result), f"  {launches} of {names}"]
    if result.checks == "sampled":
        lines.append(_wrapped(phrases.sampled_checks(result, "--lanewise-thorough"), "  "))
    lines += [_wrapped(note, "note: ") for note in result.notes]
    return printable("\n\n".join([*_findings(result), "\n".join(lines)]))


def isa_text(result: RunResult) -> str:
    """Each kernel's machine code in order, under the source lines that it came from."""
    kernels = {kernel.full_name: kernel for kernel in result.kernels if kernel.resources}
    listings = ["\n".join(_listing(kernel)) for kernel in kernels.values()]
    return printable("\n\n".join(listings) or "lanewise: --isa shows simulated kernels; none ran")


def by_total_time(kernels: Sequence[KernelRun]) -> list[KernelRun]:
    return sorted(kernels, key=_total_us, reverse=True)


def _findings(result: RunResult) -> list[str]:
    findings = sorted(result.findings, key=lambda finding: finding.severity != "error")
    parts = [str(finding) for finding in findings[:MAX_FINDINGS]]
    if len(findings) > MAX_FINDINGS:
        parts.append(f"({len(findings) - MAX_FINDINGS:,} more findings; --json lists them all)")
    return parts


def _headline(result: RunResult) -> str:
    return f"lanewise: ran on {phrases.device(result)}: {phrases.outcome(result)}"


def _total_us(kernel: KernelRun) -> float:
    return (kernel.time_us or 0) * kernel.launches


def _kernel_table(result: RunResult) -> list[str]:
    """The longest running, still in order of first launch."""
    if not result.kernels:
        return []
    kept = set(by_total_time(result.kernels)[:MAX_KERNEL_ROWS])
    shown = [kernel for kernel in result.kernels if kernel in kept]
    rows = [("kernel", "grid", "block", "launches", f"{shown[0].time_is} time", "limited by")]
    rows += [
        (
            shortened(it.full_name, MAX_NAME_WIDTH),
            extent(it.shape.grid),
            extent(it.shape.block),
            f"{it.launches:,}",
            duration(it.time_us),
            phrases.RESOURCES[it.profile.limited_by] if it.profile else "",
        )
        for it in shown
    ]
    lines = [f"  {line}" for line in aligned(rows, "<>>>><")]
    if hidden := len(result.kernels) - len(shown):
        lines.append(f"  ({hidden:,} more kernels or shapes; --json lists them all)")
    return lines


def _caveats(result: RunResult) -> Iterator[str]:
    if result.simulated and result.kernels:
        yield f"  {phrases.PREDICTIONS}"
    if result.checks == "sampled":
        yield _wrapped(phrases.sampled_checks(result), "  ")


def _costliest_shapes(kernels: Sequence[KernelRun]) -> list[KernelRun]:
    costliest: dict[str, KernelRun] = {}
    for kernel in by_total_time(kernels):
        costliest.setdefault(kernel.full_name, kernel)
    return list(costliest.values())


def _worth_explaining(result: RunResult) -> list[KernelRun]:
    """After an error only the first: speed can wait."""
    costliest = _costliest_shapes([it for it in result.kernels if it.profile])
    most_us = max(map(_total_us, costliest), default=0)
    kernels = [it for it in costliest if _total_us(it) >= SMALL_SHARE * most_us]
    has_errors = any(finding.severity == "error" for finding in result.findings)
    return kernels[: 1 if has_errors else MAX_EXPLAINED]


def _only_measured(result: RunResult) -> list[KernelRun]:
    """Those that were not simulated, but have known resources."""
    measured = [it for it in result.kernels if it.time_is == "measured" and not it.profile]
    return _costliest_shapes([it for it in measured if it.resources])[:MAX_KERNEL_ROWS]


def _title(kernel: KernelRun) -> str:
    title, sample = f"{_launch(kernel)}: {phrases.times(kernel)}", phrases.sampling(kernel)
    return f"{title} ({sample})" if sample else title


def _launch(kernel: KernelRun) -> str:
    """As its language spells one. A Triton kernel's name holds the autotuner's choice."""
    grid, resources = extent(kernel.shape.grid), kernel.resources
    if not (resources and resources.compiled.is_triton):
        return shortened(kernel.full_name, MAX_NAME_WIDTH) + phrases.chevrons(kernel.shape)
    waves = f", num_warps={resources.occupancy.waves_per_block}" if resources.occupancy else ""
    return f"{shortened(kernel.full_name, 2 * WIDTH)}[{grid}]{waves}"


def _resources(kernel: KernelRun, with_remedy: bool) -> Iterator[str]:
    if needs := phrases.needs(kernel):
        yield _labelled("resources", ", ".join(needs))
    if occupancy := kernel.resources and kernel.resources.occupancy:
        remedy = "".join(f". {it.message}" for it in occupancy.remedies[:with_remedy])
        yield _labelled("occupancy", phrases.filling(occupancy) + remedy)


def _explanation(kernel: KernelRun, profile: Profile) -> Iterator[str]:
    yield _title(kernel)
    yield _wrapped(profile.verdict, "  ")
    yield _labelled("roofline", phrases.place_on_roofline(profile.roofline))
    yield from _resources(kernel, with_remedy=profile.limited_by != "launch")
    yield from _costliest_lines(kernel, profile)
    for advice in profile.advice:
        gain = phrases.figure(advice.speedup)
        yield _labelled("advice", f"{advice.message} (predicted: {gain}x as fast)")


def _costliest_lines(kernel: KernelRun, profile: Profile) -> Iterator[str]:
    sources, several_files = Sources(kernel), len({it.where.file for it in profile.lines}) > 1
    for line in sorted(profile.lines, key=lambda it: -it.time_share)[:MAX_LINES]:
        if line.time_share >= SMALL_SHARE:
            file = Path(line.where.file)
            name = file.name if file.is_absolute() else line.where.file
            quoted = f"{name}: " * several_files + sources.line(line.where).strip()
            label = f"  line {line.where.line}".ljust(LABEL_WIDTH)
            yield label + shortened(quoted, WIDTH - LABEL_WIDTH)
            share = f"{phrases.percent(line.time_share)} of the work"
            yield _labelled("", "; ".join([share, *phrases.line_remarks(line)]))


def _listing(kernel: KernelRun) -> Iterator[str]:
    code = machine_code(kernel)
    if code is None:
        yield " ".join(
            [f"{kernel.full_name}: no machine code.", *phrases.kernel_notes(kernel)[-1:]]
        )
        return
    yield f"{kernel.full_name}: {', '.join([code.language, *phrases.needs(kernel)])}"
    sources, untold = Sources(kernel), {line.where: line for line in code.lines}
    shown: Location | None = None
    for where, instructions in itertools.groupby(code.instructions, lambda it: it.where):
        if where and where != shown:
            yield f"{where}: {shortened(sources.line(where).strip(), WIDTH)}"
            if where in untold and (forms := phrases.compiled_as(untold.pop(where))):
                yield f"    ; became {', '.join(forms)}"
        shown = where or shown
        for instruction in instructions:
            if instruction.label:
                yield f"  {instruction.label}:"
            yield f"    {instruction.text}"


def _labelled(label: str, text: str) -> str:
    return _wrapped(text, f"  {label}".ljust(LABEL_WIDTH))


def _wrapped(text: str, start: str) -> str:
    indent = " " * len(start)
    return textwrap.fill(
        text, WIDTH, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
    )
