"""`torch.cuda` and `torch.accelerator`, answered for one simulated chip."""

from __future__ import annotations

import contextlib
import inspect
import types
import uuid
from collections.abc import Callable
from typing import Any

import torch

from lanewise.devices.torch_shim import Clock, streams
from lanewise.devices.torch_shim.sides import GPU, Side, side_named, usage
from lanewise.targets import Target

# Scripts tell AMD from NVIDIA by `torch.version.hip`.
HIP_VERSION = "7.0.0"
_NOTHING_TO_DO = """
    _lazy_init empty_cache empty_host_cache init ipc_collect reset_accumulated_memory_stats
    set_per_process_memory_fraction set_sync_debug_mode
"""
_STREAMS = """
    CUDAGraph Event Stream current_stream default_stream graph graph_pool_handle
    is_current_stream_capturing set_stream stream synchronize
"""
_RANGES = "mark range_end range_pop range_push range_start"
_PROFILER_CALLS = ("cudaProfilerStart", "cudaProfilerStop")
_TENSOR_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short"
_REAL_GENERATOR = torch.Generator


def install(target: Target, clock: Clock) -> None:
    streams.Event.clock = clock
    torch.version.hip, torch.version.cuda = HIP_VERSION, None
    answers = {
        **dict.fromkeys(_NOTHING_TO_DO.split(), _answer(None)),
        **{name: getattr(streams, name) for name in _STREAMS.split()},
        **_identity(target),
        **_memory(target),
        **_randomness(),
        **{f"{name}Tensor": _tensor_type(name) for name in _TENSOR_TYPES.split()},
        "get_sync_debug_mode": _answer(0),
        "ExternalStream": streams.Stream,
        "cudart": _answer(types.SimpleNamespace(**dict.fromkeys(_PROFILER_CALLS, _answer(0)))),
        "_sleep": lambda cycles: clock.advance(cycles / target.clock_mhz),
    }
    cuda = torch.cuda
    generic = torch.accelerator, torch.accelerator.memory
    for module in (cuda, cuda.memory, cuda.random, cuda.streams, cuda.graphs, *generic):
        _replace(module, answers)
    _replace(cuda.nvtx, dict.fromkeys(_RANGES.split(), _answer(0)))
    _replace(cuda.profiler, dict.fromkeys(["start", "stop"], _answer(None)))
    _replace(torch.backends.cudnn.m, {"is_acceptable": _answer(False)})  # type: ignore[attr-defined]
    vars(torch).update(Generator=Generator, Event=streams.Event, Stream=streams.Stream)
    vars(torch._C).update(
        _cuda_getCurrentRawStream=lambda _: streams.current_stream().cuda_stream,
        _cuda_getDevice=_answer(0),
        _set_sdp_use_math=_answer(None),  # the CPU needs it where a script asks for another kind
        _get_accelerator=_answer(torch.device("cuda")),
    )


def _replace(module: types.ModuleType, answers: dict[str, Any]) -> None:
    """Those that it has. Each function is a new one: Dynamo refuses one that has two names."""
    for name in vars(module).keys() & answers:
        answer = answers[name]
        setattr(module, name, _renamed(answer, name) if inspect.isroutine(answer) else answer)


def _renamed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def renamed(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    renamed.__name__ = renamed.__qualname__ = name
    return renamed


def _answer(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def _select(device: Any) -> None:
    """Raises for any GPU but the one."""
    side_named(max(device, 0) if isinstance(device, int) else device)


class _Selection(contextlib.nullcontext[None]):
    def __init__(self, device: Any):
        super().__init__()
        _select(device)


def _identity(target: Target) -> dict[str, Any]:
    unit = target.multiprocessor
    properties = types.SimpleNamespace(
        name=target.simulated_name,
        gcnArchName=target.arch,
        major=target.version[0],
        minor=target.version[1],
        total_memory=target.memory_bytes,
        multi_processor_count=unit.count,
        max_threads_per_block=target.limits.threads_per_block,
        max_threads_per_multi_processor=target.threads_per_multiprocessor,
        regs_per_multiprocessor=target.registers_per_block,
        shared_memory_per_block=target.limits.lds_bytes,
        shared_memory_per_block_optin=target.limits.lds_opt_in_bytes,
        shared_memory_per_multiprocessor=unit.lds_bytes,
        warp_size=target.wave_size,
        L2_cache_size=target.l2_bytes,
        clock_rate=target.clock_mhz * 1000,
        memory_clock_rate=target.memory_clock_mhz * 1000,
        memory_bus_width=target.memory_bus_bits,
        is_integrated=int(target.integrated),
        is_multi_gpu_board=0,
        pci_bus_id=1,
        pci_device_id=0,
        pci_domain_id=0,
        uuid=uuid.uuid5(uuid.NAMESPACE_OID, target.name),
    )
    facts = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_tf32_supported": False,
        "device_count": 1,
        "current_device": 0,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "current_device_index": 0,
        "current_accelerator": torch.device("cuda"),
        "get_arch_list": [target.arch],
        "get_device_name": properties.name,
        "get_device_capability": target.version,
        "get_device_properties": properties,
        "clock_rate": target.clock_mhz,
    }
    return {
        **{name: _answer(value) for name, value in facts.items()},
        **dict.fromkeys(["set_device", "set_device_index"], _select),
        **dict.fromkeys(["device", "device_of", "device_index"], _Selection),
    }


def _memory(target: Target) -> dict[str, Any]:
    """With no caching allocator, what is reserved is what is allocated."""

    def statistics(*_: Any, **__: Any) -> dict[str, int]:
        moments = {"current": usage.allocated_bytes, "peak": usage.peak_bytes}
        return {
            f"{kind}_bytes.all.{moment}": size_bytes
            for kind in ("allocated", "reserved", "active", "requested")
            for moment, size_bytes in moments.items()
        }

    def reset_peak(*_: Any, **__: Any) -> None:
        usage.peak_bytes = usage.allocated_bytes

    def free_and_total(*_: Any, **__: Any) -> tuple[int, int]:
        return target.memory_bytes - usage.allocated_bytes, target.memory_bytes

    def summary(*_: Any, **__: Any) -> str:
        return f"{usage.allocated_bytes:,} bytes allocated, {usage.peak_bytes:,} at the peak"

    return {
        "memory_stats": statistics,  # which memory_allocated and its kin read
        "memory_summary": summary,
        **dict.fromkeys(["mem_get_info", "get_memory_info"], free_and_total),
        **dict.fromkeys(["reset_peak_memory_stats", "reset_max_memory_allocated"], reset_peak),
    }


def _randomness() -> dict[str, Any]:
    """Both sides draw from the CPU's generator."""
    generator = torch.default_generator
    return {
        **dict.fromkeys(
            ["manual_seed", "manual_seed_all"], lambda seed: generator.manual_seed(int(seed))
        ),
        **dict.fromkeys(["seed", "seed_all"], generator.seed),
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda new_state, device=None: generator.set_state(new_state),
        "default_generators": (generator,),
    }


def _tensor_type(name: str) -> type:
    """Such as `torch.cuda.FloatTensor`, which makes tensors and is tested for with isinstance."""
    on_host = getattr(torch, f"{name}Tensor")

    class Kind(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return on_host(*args, **kwargs).cuda()

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, on_host) and value.is_cuda

    members = {"__module__": "torch.cuda", "dtype": on_host.dtype, "is_cuda": True}
    return Kind(f"{name}Tensor", (), members)


class _AnyGenerator(type(_REAL_GENERATOR)):  # type: ignore[misc]
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _REAL_GENERATOR)


class Generator(_REAL_GENERATOR, metaclass=_AnyGenerator):
    def __new__(cls, device: Any = "cpu") -> Any:
        return (
            super().__new__(cls) if side_named(device) is Side.DEVICE else _REAL_GENERATOR(device)
        )

    @property
    def device(self) -> torch.device:  # type: ignore[override]
        return GPU
