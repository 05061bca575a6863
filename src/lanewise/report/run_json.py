"""A run's result as the document that `lanewise run --json` writes. What is unknown is null."""

from __future__ import annotations

from dataclasses import asdict

from lanewise.report.phrases import kernel_notes
from lanewise.report.profiled import profiled_json
from lanewise.results.errors import LanewiseError
from lanewise.results.findings import Location
from lanewise.results.profiles import Advice, LineProfile, Profile, Roofline, whole_if_exact
from lanewise.results.resources import Occupancy
from lanewise.results.runs import KernelRun, RunResult

FORMAT = 1


def run_document(result: RunResult) -> dict[str, object]:
    return {
        "format": FORMAT,
        "device": {"name": result.device, "simulated": result.simulated},
        "program_status": result.program_status,
        "checks": result.checks,
        "findings": [asdict(finding) for finding in result.findings],
        "kernels": [kernel_document(kernel) for kernel in result.kernels],
        "notes": list(result.notes),
        "profile": result.profiled and profiled_json(result.profiled),
        "error": result.error and _error(result.error),
    }


def failure_document(error: LanewiseError) -> dict[str, object]:
    """For a program that never started."""
    unknown = dict.fromkeys("device program_status checks findings kernels notes profile".split())
    return {"format": FORMAT, **unknown, "error": _error(error)}


def _error(error: LanewiseError) -> dict[str, object]:
    return {"message": error.message, **_place(error.where), "fix": error.fix}


def kernel_document(kernel: KernelRun) -> dict[str, object]:
    profile = kernel.profile
    occupancy = kernel.resources and kernel.resources.occupancy
    return {
        "name": kernel.name,
        "full_name": kernel.full_name,
        "grid": list(kernel.shape.grid),
        "block": list(kernel.shape.block),
        "launches": kernel.launches,
        "observed_launches": kernel.observed_launches,
        "observed_blocks": profile and profile.observed_blocks,
        "time_us": kernel.time_us,
        "time_is": kernel.time_is,
        "limited_by": profile and profile.limited_by,
        "host_seconds": kernel.host_seconds,
        "resources": kernel.needs,
        "occupancy": occupancy and _occupancy(occupancy),
        **_counted(profile),
        "lines": profile and [_line(line) for line in profile.lines],
        "prediction": profile and _prediction(profile),
        "roofline": profile and _roofline(profile.roofline),
        "advice": profile and [_advice(advice) for advice in profile.advice],
        "notes": kernel_notes(kernel),
    }


def _occupancy(occupancy: Occupancy) -> dict[str, object]:
    return {
        "resident_waves_per_simd": whole_if_exact(occupancy.resident_waves_per_simd),
        "max_waves_per_simd": occupancy.max_waves_per_simd,
        "limited_by": occupancy.limited_by,
        "remedies": [
            {"waves_per_simd": whole_if_exact(it.waves_per_simd), "message": it.message}
            for it in occupancy.remedies
        ],
    }


def _counted(part: Profile | LineProfile | None) -> dict[str, object]:
    """The ratios stand beside the counters, so that all of those can be summed."""
    counts = vars(part.counters) if part else {}
    return {
        "active_lane_fraction": part and part.active_lane_fraction,
        "useful_byte_fraction": part and part.counters.useful_fraction,
        "bank_conflict_ways": part and part.counters.bank_conflict_ways,
        "atomic_contention": part and part.counters.atomic_contention,
        "counters": {
            name: None if it is None else whole_if_exact(it) for name, it in counts.items()
        }
        or None,
    }


def _line(line: LineProfile) -> dict[str, object]:
    return {
        **_place(line.where),
        "time_share": line.time_share,
        "limited_by": line.limited_by,
        **_counted(line),
    }


def _prediction(profile: Profile) -> dict[str, object]:
    return {
        "time_us": profile.time_us,
        "time_is": "predicted",
        "caches": profile.caches,
        "resource_us": dict(profile.resource_us),
        "near_limit": profile.is_near_limit,
        "message": profile.verdict,
    }


def _roofline(roofline: Roofline) -> dict[str, object]:
    return {
        "time_is": "predicted",
        "flops_per_byte": roofline.flops_per_byte,
        "precision": roofline.precision,
        "tflops": roofline.tflops,
        "roof_tflops": roofline.compute_roofs_tflops.get(roofline.precision),
        "dram_gbs": roofline.dram_gbs,
        "roof_dram_gbs": roofline.bandwidth_roofs_gbs.get("dram"),
    }


def _advice(advice: Advice) -> dict[str, object]:
    return {
        "kind": advice.kind,
        **_place(advice.where),
        "message": advice.message,
        "predicted_speedup": advice.speedup,
    }


def _place(where: Location | None) -> dict[str, object]:
    return {"file": where and where.file, "line": where and where.line}
