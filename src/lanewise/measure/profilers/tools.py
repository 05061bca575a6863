"""How to call each vendor's profiler, and which of its counters have a twin in the simulator."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from lanewise.compiler.vendor import nvcc, rocm
from lanewise.compiler.vendor.toolchain import first_file
from lanewise.devices.driver import Card
from lanewise.results.errors import UnsupportedError
from lanewise.results.profiles import Counters

MAX_NAMED_KERNELS = 100


@dataclass(frozen=True)
class Metric:
    """`spelling` is the profiler's, and `scale` turns its unit into ours."""

    name: str
    spelling: str
    twin: Callable[[Counters], float | None]
    scale: int = 1


def _same(name: str, spelling: str) -> Metric:
    return Metric(name, spelling, attrgetter(name))


def _lds_requests(it: Counters) -> float:
    return it.shared_load_requests + it.shared_store_requests + it.shared_atomic_requests


def _amd(loads: str, stores: str, conflicts: str) -> tuple[Metric, ...]:
    """Few enough for one pass, since each further pass would run the program again."""
    return (
        _same("global_load_requests", loads),
        _same("global_store_requests", stores),
        Metric("shared_requests", "SQ_INSTS_LDS", _lds_requests),
        _same("shared_conflict_passes", conflicts),
        # The simulator does not count reads apart from writes past the L2.
        Metric("fetched_bytes", "FETCH_SIZE", lambda _: None, scale=1024),
    )


_RDNA = _amd("SQ_INSTS_TEX_LOAD", "SQ_INSTS_TEX_STORE", "SQC_LDS_BANK_CONFLICT")
_CDNA = _amd("SQ_INSTS_VMEM_RD", "SQ_INSTS_VMEM_WR", "SQ_LDS_BANK_CONFLICT")
_NVIDIA = (
    *(
        _same(f"global_{access}_{what}", f"l1tex__t_{what}_pipe_lsu_mem_global_op_{op}.sum")
        for access, op in (("load", "ld"), ("store", "st"))
        for what in ("requests", "sectors")
    ),
    _same("shared_load_requests", "smsp__inst_executed_op_shared_ld.sum"),
    _same("shared_load_passes", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"),
    _same("shared_store_requests", "smsp__inst_executed_op_shared_st.sum"),
    _same("shared_store_passes", "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"),
    _same("dram_bytes", "dram__bytes.sum"),
)


@dataclass(frozen=True)
class Tool:
    name: str
    path: Path
    metrics: tuple[Metric, ...]

    @classmethod
    def find(cls, card: Card) -> Tool:
        if card.vendor == "amd":
            name, homes = "rocprofv3", rocm.roots()
            metrics = _CDNA if card.arch.startswith("gfx9") else _RDNA
            fix = "install ROCm's rocprofiler-sdk; AMD's `rocm` wheels have it too"
        else:
            compiler = nvcc.find_nvcc()
            name, metrics = "ncu", _NVIDIA
            homes = [compiler.parent.parent if compiler else nvcc.USUAL_ROOT]
            fix = "install Nsight Compute, which comes with the CUDA toolkit, and put it on PATH"
        if not (path := shutil.which(name) or first_file(homes, f"bin/{name}")):
            raise UnsupportedError(f"--profile needs {name}, which is not installed", fix=fix)
        return cls(name, Path(path), metrics)

    def command(self, program: Sequence[str], kernels: Sequence[str], folder: Path) -> list[str]:
        """The counters go to files in `folder` whose names end in counter_collection.csv."""
        spellings = [metric.spelling for metric in self.metrics]
        if self.name == "rocprofv3":
            output = ["--output-format", "csv", "--output-directory", str(folder)]
            return [str(self.path), "--pmc", *spellings, *output, "--", *program]
        names = "|".join(map(re.escape, dict.fromkeys(kernels)))
        return [
            str(self.path),
            *("--csv", "--log-file", str(folder / "counter_collection.csv")),
            *("--metrics", ",".join(spellings), "--print-kernel-base", "mangled"),
            *("--clock-control", "none"),  # by default it would set the GPU's clocks
            # It replays each launch that it looks at several times, so it looks at few.
            *("--filter-mode", "per-launch-config", "--launch-count", "1"),
            *["--kernel-name", f"regex:{names}"] * (len(kernels) <= MAX_NAMED_KERNELS),
            *program,
        ]
