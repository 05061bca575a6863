"""Triton in a simulated script: its driver, `do_bench` and `perf_report`."""

from __future__ import annotations

import copy
import functools
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton
import triton.testing

from lanewise.devices.sim import SimulatedDevice, predicting
from lanewise.devices.torch_shim import sides, streams
from lanewise.devices.torch_shim.sides import GPU, Side
from lanewise.devices.triton.driver import SimulatedDriver
from lanewise.programs.scripts.simulation import Simulation, quietly

NOT_INTERPRETED = "TRITON_INTERPRET was ignored: kernels are compiled, and run on the simulator."
NOT_CHECKED = (
    "A launch inside do_bench is predicted from a sample of its blocks. It is not checked, and "
    "changes no tensor."
)


def install(simulation: Simulation) -> None:
    warnings.filterwarnings("ignore", "TRITON_DEFAULT_FP_FUSION")  # 3.9 tells every script of it
    triton.runtime.driver.set_active(_Driver(simulation))
    # What `reset_active` goes back to.
    triton.runtime.driver._default = triton.runtime.driver.active
    benchmarks = _Benchmarks(simulation)
    for name in vars(triton.testing).copy():
        if name.startswith("do_bench"):
            in_graph = "cudagraph" in name
            setattr(triton.testing, name, benchmarks.in_graph if in_graph else benchmarks.do_bench)
    _rehearse_tuning()
    if not simulation.settings.sweeps:
        _skip_sweeps(simulation)


class _Driver(SimulatedDriver):
    def __init__(self, simulation: Simulation):
        super().__init__(SimulatedDevice(simulation.target, simulation.checks != "none"))
        self._simulation = simulation
        self.launcher_cls = self._capturable_launcher

    def accept(self, name: str, tensor: Any) -> None:
        """A script that is written for the interpreter keeps its tensors on the CPU."""
        is_reachable = tensor.is_cuda or sides.side_of(tensor) is Side.PINNED
        if not is_reachable and tensor.numel() and not _asks_for_interpreter():
            raise ValueError(
                f"Pointer argument {name} cannot be accessed from Triton (cpu tensor?)"
            )

    def get_current_device(self) -> int:
        """Triton asks before it compiles, which a kernel for the interpreter may not survive."""
        if _asks_for_interpreter():
            self._simulation.note(NOT_INTERPRETED)
        return super().get_current_device()

    def get_active_torch_device(self) -> torch.device:
        return GPU

    def _capturable_launcher(self, source: Any, metadata: Any) -> Any:
        launch = self._launcher(source, metadata)
        return lambda *args: streams.submit(functools.partial(launch, *args))


def _asks_for_interpreter() -> bool:
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


class _Benchmarks:
    """A prediction is the same every time, so one call stands for all the repeats."""

    def __init__(self, simulation: Simulation):
        self._simulation = simulation

    def do_bench(
        self,
        fn: Callable[[], object],
        warmup: float = 25,
        rep: float = 100,
        grad_to_none: Sequence[Any] | None = None,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
    ) -> Any:
        time_ms = self._time_ms(fn, grad_to_none, cold=True)
        return triton.testing._summarize_statistics([time_ms], quantiles, return_mode)

    def in_graph(
        self,
        fn: Callable[[], object],
        rep: float = 20,
        grad_to_none: Sequence[Any] | None = None,
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
    ) -> Any:
        time_ms = self._time_ms(fn, grad_to_none, cold=False)
        return triton.testing._summarize_statistics([time_ms], quantiles, return_mode)

    def _time_ms(
        self, fn: Callable[[], object], grad_to_none: Sequence[Any] | None, cold: bool
    ) -> float:
        """The first call, which is not timed, does what is done only once."""
        simulation, clock = self._simulation, self._simulation.clock
        simulation.note(NOT_CHECKED)
        with sides.setting("is_benchmarking", True):
            with quietly(), predicting(cold):
                fn()
            for tensor in grad_to_none or ():
                tensor.grad = None
            started_us = clock.read_us()
            with predicting(cold):
                fn()
        # Scripts divide by it, and on a GPU even nothing takes a launch's time.
        return (clock.read_us() - started_us or simulation.target.launch_us) / 1e3


def _rehearse_tuning() -> None:
    """Whichever benchmarker the script gives the autotuner."""
    tuner, bench = triton.runtime.Autotuner, triton.runtime.Autotuner._bench

    def rehearse(*args: Any, **kwargs: Any) -> Any:
        with quietly(), predicting(cold=True):
            return bench(*args, **kwargs)

    def never_on_disk(_tuner: Any, _key: Any, _configs: Any, tune: Callable[[], None]) -> bool:
        """Or a real card of this chip would later take a predicted choice for a measured one."""
        tune()
        return False

    tuner._bench, tuner.check_disk_cache = rehearse, never_on_disk


def _skip_sweeps(simulation: Simulation) -> None:
    mark, run = triton.testing.Mark, triton.testing.Mark.run

    def skip(
        self: Any,
        show_plots: bool = False,
        print_data: bool = False,
        save_path: str = "",
        return_df: bool = False,
        **kwargs: Any,
    ) -> Any:
        """A script that asks for the table is going to use it, so it gets the first row."""
        what = "ran only its first point" if return_df else "was skipped"
        name = getattr(self.fn, "__name__", "a function")
        simulation.note(f"The perf_report sweep of {name} {what}; --sweeps predicts all of it.")
        if not return_df:
            return None
        is_single = isinstance(self.benchmarks, triton.testing.Benchmark)
        firsts = [_first_point(it) for it in ([self.benchmarks] if is_single else self.benchmarks)]
        shortened = mark(self.fn, firsts[0] if is_single else firsts)
        return run(shortened, False, print_data, "", True, **kwargs)

    mark.run = skip


def _first_point(benchmark: Any) -> Any:
    first = copy.copy(benchmark)
    first.x_vals = list(benchmark.x_vals)[:1]
    return first
