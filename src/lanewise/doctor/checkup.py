"""The whole examination: three gates, the diagnoses, and the record for a bug report."""

from __future__ import annotations

import importlib.util
import os
import platform
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from lanewise.devices.installed import ROOT
from lanewise.devices.selection import DEFAULT_CHIP
from lanewise.doctor import child, package_rules, system_rules, trials
from lanewise.doctor.child import Failure
from lanewise.doctor.facts import OVERRIDE, Facts
from lanewise.doctor.packages import Packages
from lanewise.doctor.system import System
from lanewise.doctor.wording import anonymous, steps
from lanewise.records.keeping import own_versions
from lanewise.results.doctor import Checkup, Diagnosis, Gate, Gpu
from lanewise.results.errors import InputError, UnsupportedError
from lanewise.results.findings import Severity

SYSTEM_LIMIT_S = 30
GPU_LIMIT_S = 90
FURTHER_GPU_S = 15
SIMULATOR_LIMIT_S = 300  # its first use compiles the checks

# Named one by one, because any other variable might hold a secret.
VARIABLES = (
    *(OVERRIDE, "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),
    *("HSA_XNACK", "HSA_ENABLE_SDMA", "HSA_ENABLE_DXG_DETECTION", "HIP_PLATFORM"),
    *("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "CUDA_HOME", "LD_LIBRARY_PATH", "LD_PRELOAD"),
    *("PYTORCH_ROCM_ARCH", "TRITON_INTERPRET", "LANEWISE_DEVICE"),
)
_BY_SYMPTOM = {
    r"hung": "see whether another program holds the GPU, or allow more time with --timeout",
    r"out of memory": "end the other programs that hold the GPU's memory",
    r"Python\.h": "install Python's headers, such as the package python3-dev",
    r"C compiler": "install gcc, which Triton needs for its launcher; or name a compiler in CC",
    r"driver .*too old|insufficient": "upgrade the driver, or install a torch for an older CUDA",
    r"no kernel image": "install a torch that is built for this GPU's architecture",
    r"No module named '([\w]+)": r"install \1 into this environment",
}
_LAST_RESORT = {
    "system": "look for the driver's errors with `sudo dmesg`; a GPU that hangs needs a restart",
    "import": steps(
        "install torch again, best in a new environment. To see the whole error:",
        "python -c 'import torch'",
    ),
    "torch": "run it again with AMD_LOG_LEVEL=3 or CUDA_LAUNCH_BLOCKING=1, and report the fault",
    "hip": "install the compiler and the runtime again, and if that does not help, report it",
    "triton": "remove Triton, and install torch again, which brings the one that fits",
}


def examine(
    sysroot: Path | None = None,
    timeout_s: float | None = None,
    progress: Callable[[str], object] = lambda _step: None,
) -> Checkup:
    """With a `sysroot`, the system's files are read under it, and no kernel is launched."""
    if sys.platform != "linux":
        raise UnsupportedError("the doctor knows only Linux", fix="on Windows, run it in WSL")
    if sysroot is not None and not os.path.isdir(sysroot):  # noqa: PTH112  it never raises
        raise InputError(f"--sysroot: there is no folder {sysroot}")
    try:
        return _Examination(sysroot, timeout_s, progress).run()
    except OSError as error:
        fix = "see that the current folder still exists, and that TMPDIR has room"
        raise UnsupportedError(f"the doctor cannot work here: {error}", fix=fix) from error


class _Examination:
    def __init__(
        self, sysroot: Path | None, timeout_s: float | None, progress: Callable[[str], object]
    ):
        self._sysroot, self._timeout_s, self._progress = sysroot, timeout_s, progress
        self._gates: list[Gate] = []
        self._failures: dict[str, Failure] = {}

    def run(self) -> Checkup:
        facts = Facts(self._survey(), Packages(), dict(os.environ))
        # Some of the rules on an override need torch's word; none of those forbids a launch.
        obstacles = [it for it in system_rules.obstacles(facts) if it.severity == "error"]
        reason = self._system_gate(facts, obstacles)
        indexes = [] if reason else [it.index or 0 for it in facts.working_gpus] or [0]
        facts = replace(facts, torch=self._torch_gate(facts, indexes, reason))
        self._kernel_gates(facts, indexes, reason)
        gpus = _with_torchs_view(facts.system.gpus, facts.torch.gpus)
        gates = tuple(replace(it, detail=anonymous(it.detail)) for it in self._gates)
        return Checkup(gpus, gates, tuple(self._diagnoses(facts)), _record(facts, gpus))

    def _gpu_limit_s(self, gpus: int) -> float:
        return self._timeout_s or GPU_LIMIT_S + FURTHER_GPU_S * max(gpus - 1, 0)

    def _survey(self) -> System:
        self._progress("looking for GPUs")
        root = self._sysroot.resolve() if self._sysroot else ROOT
        outcome = child.run(trials.system, root, limit_s=self._timeout_s or SYSTEM_LIMIT_S)
        if outcome.failure:
            self._failures["system"] = outcome.failure
        return next(iter(outcome.values), System())

    def _system_gate(self, facts: Facts, obstacles: Sequence[Diagnosis]) -> str | None:
        """Returns why nothing is to be launched on a GPU, if it is not."""
        if cause := self._failures.get("system") or next(iter(obstacles), None):
            self._gates.append(Gate("system", False, cause.message))
            return "the system gate failed"
        if facts.vendor is None:
            self._gates.append(Gate("system", None, "there is no GPU, and that is no fault"))
            return "there is no GPU"
        seen = ", ".join(dict.fromkeys(it.arch or it.name or "" for it in facts.working_gpus))
        self._gates.append(Gate("system", True, seen or "its device file is there"))
        return "--sysroot launches nothing" if self._sysroot else None

    def _torch_gate(self, facts: Facts, indexes: list[int], reason: str | None) -> trials.Torch:
        torch = facts.packages.torch
        # Another machine's packages may be here as metadata alone.
        has_code = torch and (torch.site / "torch/__init__.py").exists()
        if not (has_code if self._sysroot else importlib.util.find_spec("torch")):
            self._gates.append(Gate("torch", None, reason or "torch is not installed"))
            return trials.Torch()
        self._progress("trying PyTorch")
        outcome = child.run(trials.torch_computes, indexes, limit_s=self._gpu_limit_s(len(indexes)))
        if failure := outcome.failure:
            self._failures["torch" if outcome.values else "import"] = failure
            self._gates.append(Gate("torch", False, failure.message))
        else:
            detail = reason or f"on {', '.join(f'gpu:{index}' for index in indexes)}"
            self._gates.append(Gate("torch", None if reason else True, detail))
        return outcome.values[-1] if outcome.values else trials.Torch()

    def _kernel_gates(self, facts: Facts, indexes: list[int], reason: str | None) -> None:
        devices = [f"gpu:{index}" for index in indexes]
        if facts.vendor is None and not self._sysroot:
            devices, reason = [f"sim:{DEFAULT_CHIP}"], None
        self._kernel_gate("hip", trials.hip_kernel, devices, reason)
        if self._failures.keys() & {"import", "torch"} or facts.packages.torch is None:
            reason = reason or "it needs a working torch"
        elif not facts.packages.triton_owners():
            reason = reason or "Triton is not installed"
        self._kernel_gate("triton", trials.triton_kernel, devices, reason)

    def _kernel_gate(
        self,
        name: str,
        trial: Callable[[Sequence[str]], Iterator[str]],
        devices: list[str],
        reason: str | None,
    ) -> None:
        if reason:
            self._gates.append(Gate(name, None, reason))
            return
        self._progress(f"compiling and running a {'HIP' if name == 'hip' else 'Triton'} kernel")
        is_gpu = devices[0].startswith("gpu")
        outcome = child.run(
            trial,
            devices,
            limit_s=self._gpu_limit_s(len(devices))
            if is_gpu
            else self._timeout_s or SIMULATOR_LIMIT_S,
            # A kernel from a cache would say nothing of the compiler.
            scratch_variables=("TRITON_CACHE_DIR", *["LANEWISE_HOME"] * is_gpu),
        )
        if failure := outcome.failure:
            self._failures[name] = failure
        detail = failure.message if failure else f"on {', '.join(devices)}"
        self._gates.append(Gate(name, not failure, detail))

    def _diagnoses(self, facts: Facts) -> list[Diagnosis]:
        found = [*package_rules.faults(facts), *system_rules.hazards(facts)]
        if all(gate.passed for gate in self._gates):  # what has just worked is at most a risk
            found = [it if it.id in _UNTRIED else replace(it, severity="warning") for it in found]
        found = [*system_rules.obstacles(facts), *found]
        explained = {"torch", "triton"} if any(it.severity == "error" for it in found) else set()
        found += [
            _unexplained(step, failure, is_error=bool(facts.vendor) or step in ("system", "hip"))
            for step, failure in self._failures.items()
            if step not in explained
        ]
        found = [replace(it, message=anonymous(it.message)) for it in found]
        return sorted(found, key=lambda it: it.severity != "error")


# The trials keep to the cards, so they prove nothing of what a program's device 0 would do.
_UNTRIED = ("integrated-gpu-first",)


def _unexplained(step: str, failure: Failure, is_error: bool) -> Diagnosis:
    matches = ((re.search(symptom, failure.message), fix) for symptom, fix in _BY_SYMPTOM.items())
    fix = failure.fix or next((it.expand(fix) for it, fix in matches if it), _LAST_RESORT[step])
    name, what = {
        "system": ("system-unreadable", "the GPUs cannot be listed"),
        "import": ("torch-import-failed", "torch cannot be imported"),
        "torch": ("torch-failed", "PyTorch cannot compute on the GPU"),
        "hip": ("hip-kernel-failed", "a minimal HIP kernel fails"),
        "triton": ("triton-kernel-failed", "a minimal Triton kernel fails"),
    }[step]
    severity: Severity = "error" if is_error else "warning"
    return Diagnosis(name, severity, f"{what}: {failure.message}", anonymous(fix))


def _with_torchs_view(gpus: Sequence[Gpu], torchs: Sequence[Gpu]) -> tuple[Gpu, ...]:
    """The runtime knows a card's name and its multiProcessorCount. Under WSL, only it knows."""

    def merged(gpu: Gpu) -> Gpu:
        for it in torchs:
            is_same = it.index == gpu.index if gpu.vendor == "amd" else it.name == gpu.name
            if is_same and it.vendor == gpu.vendor:
                gaps = {name: vars(it)[name] for name, fact in vars(gpu).items() if fact is None}
                told = {"name": it.name, "multiprocessor_count": it.multiprocessor_count}
                return replace(gpu, **{**gaps, **told, "index": gpu.index})
        return gpu

    return tuple(map(merged, gpus)) or tuple(torchs)


def _record(facts: Facts, gpus: Sequence[Gpu]) -> dict[str, str]:
    system = facts.system
    record = {
        **own_versions(),
        "processor": platform.machine(),
        "system": system.distribution,
        "kernel": system.kernel,
        "gpus": ", ".join(" ".join(filter(None, [it.arch, it.name])) for it in gpus) or "none",
        "driver": system.driver_version,
        "/opt/rocm": system.rocm_version,
        "torch's runtime": facts.torch.runtime,
        "torch's kernels": " ".join(facts.torch.architectures),
        **{it.name: it.version for it in facts.packages.starting("")},
        **{name: repr(facts.variables[name]) for name in VARIABLES if name in facts.variables},
    }
    return {name: anonymous(text) for name, text in record.items() if text}
