"""The words in which the terminal and the page both tell of a run."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator

from lanewise.results.kernels import Dim3, LaunchShape
from lanewise.results.profiles import Counters, LineProfile, Resource, Roofline
from lanewise.results.resources import ConditionForm, Limiter, LineCode, Occupancy
from lanewise.results.runs import KernelRun, RunResult

RESOURCES: dict[Resource, str] = {
    "launch": "launch",
    "dispatch": "starting blocks",
    "dram": "DRAM",
    "infinity-cache": "Infinity Cache",
    "l2": "L2",
    "l1": "first cache",
    "lds": "LDS",
    "arithmetic": "arithmetic",
    "atomics": "atomics",
    "latency": "latency",
}
LIMITERS: dict[Limiter, str] = {
    "wave-slots": "wave slots",
    "vgprs": "vector registers",
    "sgprs": "scalar registers",
    "lds": "LDS",
    "block-size": "block size",
    "grid": "grid size",
}
CONDITIONS: dict[ConditionForm, str] = {
    "masked-branch": "a branch under the EXEC mask",
    "scalar-branch": "a branch of the whole wave",
    "branch": "a branch",
    "predicated": "predicated instructions",
    "select": "a select, with no branch",
}
PREDICTIONS = "These times, and those that the program reads from events, are predictions."

_NOTHING_PRINTED = ("Cc", "Cf", "Cs")  # controls, direction marks, and bytes that were not UTF-8


def printable(text: str) -> str:
    """The user's names and source, with anything that could command a terminal spelled out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(it)[1:-1] if it not in "\n\t" and unicodedata.category(it) in _NOTHING_PRINTED else it
        for it in text
    )


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def shortened_path(path: str, width: int) -> str:
    """It is the end of a path that tells it apart."""
    return path if len(path) <= width else "..." + path[3 - width :]


def counted(count: int, noun: str) -> str:
    ending = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending * (count != 1)}"


def figure(value: float) -> str:
    """Three significant digits, or all of the whole ones, and never an exponent."""
    decimals = max(2 - math.floor(math.log10(abs(value))), 0) if value else 0
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(fraction: float) -> str:
    return "<1%" if 0 < fraction < 0.005 else f"{fraction:.0%}"


def duration(time_us: float | None) -> str:
    if time_us is None:
        return "unknown"
    return f"{time_us:.1f} us" if time_us < 1e3 else f"{time_us / 1e3:,.2f} ms"


def extent(size: Dim3) -> str:
    x, y, z = size
    return "x".join(map(str, size if z > 1 else (x, y) if y > 1 else (x,)))


def chevrons(shape: LaunchShape) -> str:
    return f"<<<{extent(shape.grid)}, {extent(shape.block)}>>>"


def device(result: RunResult) -> str:
    model = f"{'simulated ' * result.simulated}{result.product}"
    return f"{result.device} ({model})" if result.product else result.device


def outcome(result: RunResult) -> str:
    counts = Counter(finding.severity for finding in result.findings)
    facts = [counted(counts[it], it) for it in ("error", "warning") if counts[it]]
    if result.checks == "none":
        facts.append("not checked")
    elif not facts:
        facts.append("no findings")
    if result.program_status is None:
        facts.append("the program was stopped")
    elif result.program_status:
        facts.append(f"the program ended with status {result.program_status}")
    if not result.kernels and result.program_status is not None:
        facts.append("no kernel ran")
    return ", ".join(facts)


def sampled_checks(result: RunResult, flag: str = "--thorough") -> str:
    if not result.simulated:
        return "Only the launch that --explain replayed was checked."
    return (
        f"Races were looked for in a sample of the blocks and launches; {flag} covers them all. "
        "The other checks saw every thread that ran."
    )


def times(kernel: KernelRun) -> str:
    """A measured time has the model's beside it, if the launch was also simulated."""
    is_known = kernel.time_us is not None
    text = f"{duration(kernel.time_us)} {kernel.time_is}" if is_known else "time unknown"
    if kernel.time_is == "measured" and kernel.profile:
        text += f", {duration(kernel.profile.time_us)} predicted"
    return text


def sampling(kernel: KernelRun) -> str | None:
    profile, launches = kernel.profile, kernel.observed_launches or 1
    if profile is None:
        return None
    parts = [f"{profile.observed_blocks:,} of {profile.blocks:,} blocks"] * profile.is_sampled
    parts += [f"{launches:,} of {kernel.launches:,} launches"] * (launches < kernel.launches)
    return f"counted on {' in '.join(parts)}" if parts else None


def kernel_notes(kernel: KernelRun) -> list[str]:
    """What the model or the compiler could not tell."""
    notes = list(kernel.profile.notes) if kernel.profile else []
    if kernel.resources and (note := kernel.resources.compiled.note):
        fix = kernel.resources.compiled.fix
        sentence = f"{note}; {fix}" if fix else note
        notes.append(f"{sentence[0].upper()}{sentence[1:].rstrip('.')}.")
    return notes


def needs(kernel: KernelRun) -> list[str]:
    """Registers, LDS and spills, as far as they are known."""
    lds = kernel.block_lds_bytes
    in_lds = [] if lds is None else [f"{lds:,} bytes of LDS" if lds else "no LDS"]
    if not kernel.resources or (compiled := kernel.resources.compiled).vgprs is None:
        return in_lds
    if compiled.sgprs is None:
        parts = [counted(compiled.vgprs, "register"), *in_lds]
    else:
        parts = [counted(compiled.vgprs, "VGPR"), counted(compiled.sgprs, "SGPR"), *in_lds]
    if spilled := (compiled.spilled_vgprs or 0) + (compiled.spilled_sgprs or 0):
        parts.append(f"{counted(spilled, 'register')} spilled")
    elif compiled.spilled_vgprs == 0:
        parts.append("no spills")
    if compiled.scratch_bytes:
        parts.append(f"{compiled.scratch_bytes:,} bytes of scratch a thread")
    return parts


def filling(occupancy: Occupancy) -> str:
    room = f"{occupancy.waves_per_simd} of {occupancy.max_waves_per_simd} waves a SIMD"
    if occupancy.limited_by == "grid":
        return f"room for {room}, but the grid supplies {figure(occupancy.resident_waves_per_simd)}"
    if occupancy.limited_by == "wave-slots":
        return f"{room}, which is full"
    return f"{room}, limited by {LIMITERS[occupancy.limited_by]}"


def place_on_roofline(roofline: Roofline) -> str:
    def of(value: float, roof: float | None) -> str:
        return f"{figure(value)} of {figure(roof)}" if roof else figure(value)

    traffic = f"{of(roofline.dram_gbs, roofline.bandwidth_roofs_gbs.get('dram'))} GB/s of DRAM"
    if not roofline.dram_gbs:
        traffic = "no DRAM traffic"
    if not roofline.tflops:
        return f"{traffic}, no floating-point work"
    roof = roofline.compute_roofs_tflops.get(roofline.precision)
    work = f"{traffic}, {of(roofline.tflops, roof)} {roofline.precision} TFLOPS"
    return (
        f"{work}, {figure(roofline.flops_per_byte)} FLOP a byte"
        if roofline.flops_per_byte
        else work
    )


def line_remarks(line: LineProfile) -> list[str]:
    """What a line's counters say: its requests, and whatever is less than ideal."""
    counters = line.counters
    remarks = list(_memory_remarks(counters))
    if (contention := counters.atomic_contention) is not None:
        atomics = counters.global_atomic_requests + counters.shared_atomic_requests
        queue = f", {figure(contention)} lanes on one address" * (contention > 1)
        remarks.append(f"{_requests(atomics, 'atomic')}{queue}")
    if not remarks and counters.wave_instructions:
        remarks.append(_requests(counters.wave_instructions, "wave instruction"))
    if line.active_lane_fraction is not None and line.active_lane_fraction < 0.995:
        remarks.append(f"{percent(line.active_lane_fraction)} of lanes active")
    if counters.divergent_branches:
        remarks.append(
            f"{percent(counters.divergent_branches / counters.branches)} of branches diverge"
        )
    return remarks


def compiled_as(code: LineCode) -> list[str]:
    accesses = [f"{count} x {name}" for name, count in code.accesses.items()]
    return [*(CONDITIONS[form] for form in code.conditions), *accesses]


def _memory_remarks(it: Counters) -> Iterator[str]:
    for noun, requests, sectors, useful_bytes in (
        ("load", it.global_load_requests, it.global_load_sectors, it.global_load_useful_bytes),
        ("store", it.global_store_requests, it.global_store_sectors, it.global_store_useful_bytes),
    ):
        if requests and sectors:
            each, useful = figure(sectors / requests), useful_bytes / (32 * sectors)
            waste = f", {percent(useful)} of their bytes used" * (useful < 0.995)
            yield f"{_requests(requests, noun)} of {each} sector{'s' * (each != '1')}{waste}"
    if requests := it.shared_load_requests + it.shared_store_requests:
        ways = it.bank_conflict_ways or 1
        conflicts = f"{figure(ways)}-way bank conflicts" if ways > 1 else "no bank conflicts"
        mean = " on average" * (ways != int(ways))
        yield f"{_requests(requests, 'LDS request')} with {conflicts}{mean}"


def _requests(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'s' * (count != 1)}"
