"""A chip's facts under the names of hipDeviceProp_t's fields. A field not named here is zero."""

from __future__ import annotations

import functools
import hashlib
import re

from lanewise.targets import Target

Fact = int | str | bytes | tuple[int, ...]

# What the simulator serves, whichever chip it plays.
_FEATURES = """
    canMapHostMemory canUseHostPointerForRegisteredMem concurrentKernels concurrentManagedAccess
    cooperativeLaunch deviceOverlap fineGrainSupport globalL1CacheSupported hostRegisterSupported
    imageSupport localL1CacheSupported managedMemory memoryPoolsSupported
    streamPrioritiesSupported unifiedAddressing
"""
# hipDeviceArch_t's first sixteen bits: all but dynamic parallelism.
_ARCH_FEATURES = 0xFFFF
INT_MAX = 2**31 - 1


@functools.cache
def facts(target: Target) -> dict[str, Fact]:
    unit, limits = target.multiprocessor, target.limits
    registers = target.registers_per_block
    return {
        **dict.fromkeys(_FEATURES.split(), 1),
        **(_amd(target) if target.vendor == "amd" else _nvidia(target)),
        "name": target.simulated_name,
        "uuid": hashlib.sha256(target.name.encode()).hexdigest()[:16].encode(),
        "pciAddress": "0000:01:00.0",
        "pciBusID": 1,
        "arch": _ARCH_FEATURES,
        "major": target.version[0],
        "minor": target.version[1],
        "integrated": target.integrated,
        "warpSize": target.wave_size,
        "multiProcessorCount": unit.count,
        "clockRate": target.clock_mhz * 1000,
        "maxThreadsPerBlock": limits.threads_per_block,
        "maxThreadsDim": limits.block,
        "maxGridSize": limits.grid,
        "maxThreadsPerMultiProcessor": target.threads_per_multiprocessor,
        "maxBlocksPerMultiProcessor": unit.max_blocks,
        "regsPerBlock": registers,
        "regsPerMultiprocessor": registers,
        "sharedMemPerBlock": limits.lds_bytes,
        "sharedMemPerBlockOptin": limits.lds_opt_in_bytes,
        "sharedMemPerMultiprocessor": unit.lds_bytes,
        "maxSharedMemoryPerMultiProcessor": unit.lds_bytes,
        "reservedSharedMemPerBlock": unit.lds_reserved_bytes,
        "totalGlobalMem": target.memory_bytes,
        "memoryClockRate": target.memory_clock_mhz * 1000,
        "memoryBusWidth": target.memory_bus_bits,
        "l2CacheSize": target.l2_bytes,
        "memPitch": INT_MAX,
    }


def pitch_alignment(target: Target) -> int:
    return 256 if target.vendor == "amd" else 512


def _amd(target: Target) -> dict[str, Fact]:
    is_cdna = target.arch.startswith("gfx9")
    return {
        "gcnArchName": target.arch + (":sramecc+:xnack-" if is_cdna else ""),
        "gcnArch": int(re.sub(r"\D", "", target.arch)),
        "totalConstMem": INT_MAX,
        "asyncEngineCount": 8,
        "clockInstructionRate": 1_000_000,
        "wallClockRate": 100_000,
        "isLargeBar": 1,
        "textureAlignment": 256,
        "texturePitchAlignment": 256,
        "surfaceAlignment": 256,
        **_image_limits(16384, (16384, 16384), (16384, 16384, 8192)),
    }


def _nvidia(target: Target) -> dict[str, Fact]:
    return {
        "totalConstMem": 65536,
        "asyncEngineCount": 3,
        "clockInstructionRate": target.clock_mhz * 1000,
        "wallClockRate": 1_000_000,
        "ECCEnabled": 1,
        "computePreemptionSupported": 1,
        "singleToDoublePrecisionPerfRatio": 2,
        "persistingL2CacheMaxSize": target.l2_bytes * 5 // 8,
        "accessPolicyMaxWindowSize": 2**27,
        "textureAlignment": 512,
        "texturePitchAlignment": 32,
        "surfaceAlignment": 512,
        **_image_limits(131072, (131072, 65536), (16384, 16384, 16384)),
    }


def _image_limits(line: int, plane: tuple[int, int], box: tuple[int, ...]) -> dict[str, Fact]:
    side, layers = min(line, 32768), 2048
    shapes: dict[str, Fact] = {
        "1D": line,
        "2D": plane,
        "3D": box,
        "Cubemap": side,
        "1DLayered": (side, layers),
        "2DLayered": (side, side, layers),
    }
    limits = {
        f"max{use}{it}": size for use in ("Texture", "Surface") for it, size in shapes.items()
    }
    return {**limits, "maxTexture1DLinear": 2**28}
