"""One kernel as the data from which the page's script draws it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lanewise.report import phrases
from lanewise.report.page.files import Files
from lanewise.report.page.traces import trace_data
from lanewise.report.phrases import printable, shortened
from lanewise.report.sources import Sources, machine_code
from lanewise.results.findings import Finding, Location
from lanewise.results.profiles import Counters, LineProfile, Profile
from lanewise.results.resources import Listing, Occupancy
from lanewise.results.runs import KernelRun
from lanewise.results.tiles import Tile

Placer = Callable[[Location | None], str | None]
MOST_PHASES = 200
MOST_MARKS = 100
MOST_TILES = 24


@dataclass(frozen=True)
class Allowance:
    """`source_lines` are for the whole page, and the others for each kernel."""

    source_lines: int
    counted_lines: int
    instructions: int
    steps: int

    @staticmethod
    def of(share: float, kernels: int) -> Allowance:
        each = share / max(kernels, 1)
        return Allowance(int(16_000 * share), *(int(it * each) for it in (8000, 24_000, 48_000)))


def layouts_file(kernel: KernelRun) -> Path | None:
    return kernel.resources.compiled.layouts_file if kernel.resources else None


def kernel_data(
    kernel: KernelRun,
    tiles: Sequence[Tile],
    findings: Sequence[Finding],
    files: Files,
    program_files: Sequence[str],
    allowance: Allowance,
) -> dict[str, object]:
    sources, code, profile = Sources(kernel), machine_code(kernel), kernel.profile
    place = functools.partial(files.place, sources=sources)
    occupancy = kernel.resources and kernel.resources.occupancy
    lines = sorted(profile.lines if profile else (), key=lambda line: -line.time_share)
    marked = [it for it in findings if it.kernel == kernel.name][:MOST_MARKS]
    return {
        "name": printable(shortened(kernel.full_name, 200)),
        "language": kernel.resources and ("Triton" if layouts_file(kernel) else "HIP"),
        "grid": kernel.shape.grid,
        "block": kernel.shape.block,
        "time": phrases.duration(kernel.time_us),
        "timeIs": kernel.time_is,
        "needs": phrases.needs(kernel),
        "notes": _sentences(phrases.kernel_notes(kernel)),
        "sampling": phrases.sampling(kernel),
        "programFiles": [files.number(name, sources) for name in program_files[:8]],
        "marks": {
            place(Location(it.file, line)): it.severity
            for it in sorted(marked, key=lambda it: it.severity == "error")
            for line in (it.line, it.other_line)
            if it.file and line
        },
        "lines": {place(it.where): _line(it) for it in lines[: allowance.counted_lines]},
        "linesLeftOut": max(len(lines) - allowance.counted_lines, 0),
        "profile": profile and _profile(profile, place),
        "totals": profile and _totals(profile.counters),
        "tiles": [_tile(it, place) for it in tiles[:MOST_TILES]],
        "occupancy": occupancy and _occupancy(occupancy),
        "code": code and _code(code, place, allowance),
        "trace": kernel.trace and trace_data(kernel.trace, place, allowance.steps),
    }


def _line(line: LineProfile) -> dict[str, object]:
    counters = line.counters
    metrics = {
        "work": line.time_share,
        "sectors": counters.global_load_sectors + counters.global_store_sectors or None,
        "useful": counters.useful_fraction,
        "dram": counters.dram_bytes or None,
        "conflicts": counters.bank_conflict_ways,
        "contention": counters.atomic_contention,
        "lanes": line.active_lane_fraction,
        "instructions": counters.wave_instructions or None,
    }
    traffic = {
        "first cache": counters.l1_bytes,
        "L2": counters.l2_bytes,
        "Infinity Cache": counters.infinity_cache_bytes,
        "DRAM": counters.dram_bytes,
    }
    return {
        "metrics": {name: round(it, 4) for name, it in metrics.items() if it is not None},
        "remarks": phrases.line_remarks(line),
        "traffic": {level: round(it) for level, it in traffic.items() if it},
    }


def _totals(counters: Counters) -> dict[str, float]:
    return {
        "requests": counters.global_load_requests + counters.global_store_requests,
        "sectors": counters.global_load_sectors + counters.global_store_sectors,
        "dram": counters.dram_bytes,
        "passes": counters.shared_load_passes + counters.shared_store_passes,
        "instructions": counters.wave_instructions,
    }


def _tile(tile: Tile, place: Placer) -> dict[str, object]:
    return {
        "kind": tile.kind,
        "place": place(tile.where),
        "shape": tile.shape,
        "dtype": tile.dtype,
        "registers": tile.register_steps,
        "lanes": tile.lane_steps,
        "waves": tile.wave_steps,
    }


def _profile(profile: Profile, place: Placer) -> dict[str, object]:
    roofline, waves = profile.roofline, profile.waves
    return {
        "time": phrases.duration(profile.time_us),
        "caches": profile.caches,
        "verdict": printable(profile.verdict),
        "limit": phrases.RESOURCES[profile.limited_by],
        "resources": {phrases.RESOURCES[name]: it for name, it in profile.resource_us.items()},
        "advice": [
            {"message": printable(it.message), "speedup": it.speedup, "place": place(it.where)}
            for it in profile.advice
        ],
        "roofline": {
            "text": phrases.place_on_roofline(roofline),
            "intensity": roofline.flops_per_byte,
            "tflops": roofline.tflops,
            "precision": roofline.precision,
            "slopes": {
                phrases.RESOURCES[name]: gbs for name, gbs in roofline.bandwidth_roofs_gbs.items()
            },
            "ceilings": dict(roofline.compute_roofs_tflops),
        },
        "waves": {
            "resident": waves.resident_waves_per_simd,
            "most": waves.max_waves_per_simd,
            "isWhole": waves.is_whole and len(waves.phases) <= MOST_PHASES,
            "phases": [
                {"issue": it.issue_cycles, "stall": it.stall_cycles, "waitsFor": it.waits_for}
                for it in waves.phases[:MOST_PHASES]
            ],
        },
    }


def _occupancy(occupancy: Occupancy) -> dict[str, object]:
    return {
        "text": phrases.filling(occupancy),
        "limit": phrases.LIMITERS[occupancy.limited_by],
        "allowedBy": {phrases.LIMITERS[name]: it for name, it in occupancy.allowed_by.items()},
        "remedies": _sentences([it.message for it in occupancy.remedies]),
        "slots": occupancy.max_waves_per_simd,
        "wavesPerBlock": occupancy.waves_per_block,
        "blocksPerUnit": occupancy.blocks_per_unit,
        "unit": occupancy.unit,
        "units": occupancy.units,
        "simds": occupancy.simds,
    }


def _code(code: Listing, place: Placer, allowance: Allowance) -> dict[str, object]:
    kept = code.instructions[: allowance.instructions]
    return {
        "language": code.language,
        "instructions": [
            [_machine_text(it.text), it.kind, place(it.where), _machine_text(it.label or "")]
            for it in kept
        ],
        "leftOut": len(code.instructions) - len(kept),
        "became": {
            place(line.where): phrases.compiled_as(line)
            for line in code.lines[: allowance.counted_lines]
        },
    }


def _machine_text(text: str) -> str:
    return printable(shortened(text, 160))


def _sentences(sentences: Sequence[str]) -> list[str]:
    return [printable(shortened(sentence, 1000)) for sentence in sentences]
