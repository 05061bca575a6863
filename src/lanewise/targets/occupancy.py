"""How many blocks and waves of a kernel the chip holds at once, and what would raise that."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from lanewise.results.kernels import LaunchShape
from lanewise.results.resources import Limiter, Occupancy, Remedy, Resources
from lanewise.targets.rounding import round_up
from lanewise.targets.target import Target

REGISTER_BYTES = 4
# CDNA shares its scalar registers among a SIMD's waves; RDNA gives each wave a set of its own.
CDNA_SGPRS_AT_FULL_OCCUPANCY = 100
# LLVM counts LDS to the byte, but AMD's chips hand it out in pieces of up to this size. Advice is
# rounded down to it, so that it holds either way.
AMD_LDS_PIECE_BYTES = 1024


@functools.lru_cache(maxsize=1024)
def occupancy(target: Target, resources: Resources, shape: LaunchShape) -> Occupancy | None:
    """None if the compiler gave no count of registers."""
    if resources.vgprs is None:
        return None
    chip = in_cu_mode(target) if resources.cu_mode else target
    unit, threads = chip.multiprocessor, shape.threads_per_block
    lds_bytes = (resources.lds_bytes or 0) + shape.dynamic_lds_bytes
    vgprs, sgprs = resources.vgprs, resources.sgprs or 0
    waves = _ceil_div(threads, chip.wave_size)
    blocks = resident_blocks(chip, threads, lds_bytes, vgprs, sgprs)
    resident = min(blocks, shape.blocks / unit.count) * waves / unit.simds

    # Of those that allow equally few, the first is to blame.
    allowed_by: dict[Limiter, int] = {
        "wave-slots": unit.wave_slots_per_simd,
        "block-size": waves_per_simd(chip, threads),
        "vgprs": _waves_by_registers(chip, vgprs, 0),
        "sgprs": _waves_by_registers(chip, 0, sgprs),
        "lds": waves_per_simd(chip, threads, lds_bytes) if lds_bytes else unit.wave_slots_per_simd,
    }
    if chip.vendor == "nvidia":
        allowed_by["vgprs"] = waves_per_simd(chip, threads, vgprs=vgprs)
        del allowed_by["sgprs"]
    limited_by = min(allowed_by, key=allowed_by.__getitem__)
    remedies = [
        *_smaller_needs(chip, threads, lds_bytes, vgprs, sgprs),
        *_other_block_size(chip, threads, lds_bytes, resources),
    ]
    if shape.blocks < blocks * unit.count:
        # Room for more waves is of no use until there are blocks to fill it.
        limited_by, remedies = "grid", [_larger_grid(chip, shape, blocks)]
        allowed_by["grid"] = _ceil_div(shape.blocks * waves, unit.count * unit.simds)
    return Occupancy(
        waves_per_simd=waves_per_simd(chip, threads, lds_bytes, vgprs, sgprs),
        max_waves_per_simd=unit.wave_slots_per_simd,
        resident_waves_per_simd=resident,
        waves_per_block=waves,
        blocks_per_unit=blocks,
        unit=_unit_name(chip),
        units=unit.count,
        simds=unit.simds,
        limited_by=limited_by,
        allowed_by=allowed_by,
        remedies=tuple(remedies),
    )


def in_cu_mode(target: Target) -> Target:
    """Under -mcumode an RDNA block lives on one of a WGP's two CUs, with half of everything."""
    if _unit_name(target) != "WGP":
        return target
    wgp = target.multiprocessor
    halves = {name: getattr(wgp, name) // 2 for name in ("simds", "lds_bytes", "max_blocks")}
    return replace(target, multiprocessor=replace(wgp, count=2 * wgp.count, **halves))


def waves_per_simd(
    target: Target, threads: int, lds_bytes: int = 0, vgprs: int = 0, sgprs: int = 0
) -> int:
    """The vendor's own figure. NVIDIA's counts whole blocks, and LLVM's part of a block too."""
    waves, simds = _ceil_div(threads, target.wave_size), target.multiprocessor.simds
    if target.vendor == "nvidia":
        return _ceil_div(resident_blocks(target, threads, lds_bytes, vgprs) * waves, simds)
    by_blocks = _ceil_div(_blocks_by_slots_and_lds(target, waves, lds_bytes) * waves, simds)
    return max(1, min(by_blocks, _waves_by_registers(target, vgprs, sgprs)))


def resident_blocks(
    target: Target, threads: int, lds_bytes: int = 0, vgprs: int = 0, sgprs: int = 0
) -> int:
    """Whole blocks on one multiprocessor; 0 if not even one fits."""
    if threads > target.limits.threads_per_block or lds_bytes > target.limits.lds_opt_in_bytes:
        return 0
    waves = _ceil_div(threads, target.wave_size)
    by_registers = _waves_by_registers(target, vgprs, sgprs) * target.multiprocessor.simds // waves
    return min(_blocks_by_slots_and_lds(target, waves, lds_bytes), by_registers)


def _smaller_needs(
    chip: Target, threads: int, lds_bytes: int, vgprs: int, sgprs: int
) -> Iterator[Remedy]:
    """The least cut that gains a wave on each SIMD, then the one that gains all there is."""
    fit = functools.partial(resident_blocks, chip, threads)
    now, most = fit(lds_bytes, vgprs, sgprs), fit()
    step = _ceil_div(chip.multiprocessor.simds, _ceil_div(threads, chip.wave_size))
    registers, lds = ("VGPRs", "LDS") if chip.vendor == "amd" else ("registers", "shared memory")
    reached = now
    for wanted in (min(now + step, most), most):
        if wanted <= reached:
            continue
        new_vgprs = _largest(vgprs, wanted, lambda count: fit(vgprs=count))
        new_sgprs = _largest(sgprs, wanted, lambda count: fit(sgprs=count))
        new_bytes = _largest(lds_bytes, wanted, fit)
        if chip.vendor == "amd" and new_bytes < lds_bytes:
            new_bytes -= new_bytes % AMD_LDS_PIECE_BYTES
        offered: list[tuple[Limiter, bool, str]] = [
            ("vgprs", new_vgprs < vgprs, f"{new_vgprs} {registers} or fewer"),
            ("sgprs", new_sgprs < sgprs, f"{new_sgprs} SGPRs or fewer"),
            ("lds", new_bytes < lds_bytes, f"at most {new_bytes:,} bytes of {lds} a block"),
        ]
        cuts = {limiter: words for limiter, is_needed, words in offered if is_needed}
        reached = fit(new_bytes, new_vgprs, new_sgprs)
        before, after = (_mean_waves(chip, threads, blocks) for blocks in (now, reached))
        yield _remedy(next(iter(cuts)), " and ".join(cuts.values()), before, after)


def _other_block_size(
    chip: Target, threads: int, lds_bytes: int, resources: Resources
) -> Iterator[Remedy]:
    """The nearest of the best powers of two, which are what kernels are written for."""

    def waves(size: int) -> float:
        blocks = resident_blocks(chip, size, lds_bytes, resources.vgprs or 0, resources.sgprs or 0)
        return _mean_waves(chip, size, blocks)

    most = resources.max_threads or chip.limits.threads_per_block
    sizes = [1 << power for power in range(most.bit_length()) if 1 << power >= chip.wave_size]
    best = max(sizes, key=lambda size: (waves(size), -abs(size - threads)), default=threads)
    if waves(best) >= waves(threads) + 1:
        sharing = f", sharing the same {lds_bytes:,} bytes," if lds_bytes else ""
        change = f"blocks of {best:,} threads{sharing}"
        yield _remedy("block-size", change, waves(threads), waves(best))


def _larger_grid(chip: Target, shape: LaunchShape, blocks_per_unit: int) -> Remedy:
    count = chip.multiprocessor.count
    before = _mean_waves(chip, shape.threads_per_block, shape.blocks / count)
    after = _mean_waves(chip, shape.threads_per_block, blocks_per_unit)
    remedy = _remedy("grid", f"a grid of {blocks_per_unit * count:,} blocks or more", before, after)
    if shape.blocks >= count:
        return remedy
    idle = f"This grid leaves {count - shape.blocks} of the {count} {_unit_name(chip)}s idle."
    return replace(remedy, message=f"{remedy.message} {idle}")


def _remedy(limiter: Limiter, change: str, before: float, after: float) -> Remedy:
    gain = f"{after:.3g} resident waves a SIMD, up from {before:.{3 if before >= 1 else 2}g}"
    return Remedy(limiter, after, f"{change[0].upper()}{change[1:]} would give {gain}.")


def _largest(present: int, blocks: int, fit: Callable[[int], int]) -> int:
    """The most of a resource, up to the present amount, with which that many blocks fit."""
    return bisect.bisect(range(present + 1), False, key=lambda amount: fit(amount) < blocks) - 1


def _mean_waves(chip: Target, threads: int, blocks: float) -> float:
    return blocks * _ceil_div(threads, chip.wave_size) / chip.multiprocessor.simds


def _unit_name(target: Target) -> str:
    if target.vendor == "nvidia":
        return "SM"
    return "CU" if target.arch.startswith("gfx9") or target.multiprocessor.simds == 2 else "WGP"


def _blocks_by_slots_and_lds(target: Target, waves: int, lds_bytes: int) -> int:
    unit = target.multiprocessor
    blocks = unit.wave_slots_per_simd * unit.simds // waves
    # AMD's limit is on barriers, and a block of one wave needs none.
    if waves > 1 or target.vendor == "nvidia":
        blocks = min(blocks, unit.max_blocks)
    if taken := round_up(lds_bytes + unit.lds_reserved_bytes, unit.lds_granule_bytes):
        blocks = min(blocks, unit.lds_bytes // taken)
    return blocks


def _waves_by_registers(target: Target, vgprs: int, sgprs: int) -> int:
    unit = target.multiprocessor
    wave_bytes = max(vgprs, 1) * target.wave_size * REGISTER_BYTES
    by_vgprs = unit.register_bytes_per_simd // round_up(wave_bytes, unit.register_granule_bytes)
    short_of_sgprs = target.arch.startswith("gfx9") and sgprs > CDNA_SGPRS_AT_FULL_OCCUPANCY
    return min(by_vgprs, unit.wave_slots_per_simd - short_of_sgprs)


def _ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)
