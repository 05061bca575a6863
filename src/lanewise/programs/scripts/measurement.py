"""Watches a script's kernels on a real GPU: their shapes, their resources and their times."""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from lanewise.devices.selection import VARIABLE
from lanewise.programs.messages import Message
from lanewise.programs.scripts.imports import after_import
from lanewise.programs.scripts.run import Settings
from lanewise.programs.scripts.tallies import Tallies, Tally
from lanewise.results.kernels import LaunchShape

_is_watched = contextvars.ContextVar("is_watched", default=True)


@contextlib.contextmanager
def _unwatched() -> Iterator[None]:
    token = _is_watched.set(False)
    try:
        yield
    finally:
        _is_watched.reset(token)


class Measurement:
    """It lasts for the rest of the process. The script's GPU 0 is the one that was asked for."""

    def __init__(self, settings: Settings, tell: Callable[[Message], object]):
        self._settings, self._tell = settings, tell
        self.tallies = Tallies(tell)
        self._launches_of_wanted = 0

    def begin(self) -> None:
        os.environ.pop(VARIABLE, None)
        after_import("torch", self._adapt_torch)
        after_import("triton", self._adapt_triton)
        after_import("lanewise.devices.gpu", self._adapt_own_kernels)
        atexit.register(self.tallies.end)

    def _adapt_torch(self, torch: Any) -> None:
        self.tallies.yield_to_other_profilers(torch)
        atexit.register(self.tallies.end)  # again, to come before torch's own handlers

    def _adapt_triton(self, triton: Any) -> None:
        compiled, tuner = triton.compiler.CompiledKernel, triton.runtime.Autotuner
        launcher_of, bench = compiled.run.fget, tuner._bench

        def watched_launcher(kernel: Any) -> Callable[..., None]:
            if "_lanewise_run" not in vars(kernel):
                kernel._lanewise_run = _TritonLauncher(self, kernel, launcher_of(kernel))
            return kernel._lanewise_run  # type: ignore[no-any-return]

        def unwatched_bench(*args: Any, **kwargs: Any) -> Any:
            """Neither are its trials the script's launches, nor may tracing sway its choice."""
            self.tallies.collect()
            with _unwatched():
                return bench(*args, **kwargs)

        compiled.run, tuner._bench = property(watched_launcher), unwatched_bench

    def _adapt_own_kernels(self, gpu: Any) -> None:
        launch, prepare = gpu.GpuKernel.launch, gpu.GpuKernel.prepare

        def tally_of(kernel: Any, shape: LaunchShape) -> Tally:
            signature = kernel.signature
            return self.tallies.of(signature.name, signature.full_name, signature.name, shape)

        def watched_launch(kernel: Any, shape: LaunchShape, *rest: Any, **options: Any) -> None:
            call = functools.partial(launch, kernel, shape, *rest, **options)
            self.tallies.launch(tally_of(kernel, shape), call)

        def watched_prepare(kernel: Any, shape: LaunchShape, *rest: Any, **options: Any) -> Any:
            tally, prepared = tally_of(kernel, shape), prepare(kernel, shape, *rest, **options)
            return functools.partial(self.tallies.launch, tally, prepared)

        gpu.GpuKernel.launch, gpu.GpuKernel.prepare = watched_launch, watched_prepare

    def explain_if_wanted(self, kernel: Any, tally: Tally, values: Sequence[Any]) -> None:
        wanted = self._settings.explain
        if wanted and wanted.matches(tally.full_name):
            self._launches_of_wanted += 1
            if self._launches_of_wanted == wanted.number:
                from lanewise.programs.scripts.replay import replay

                with _unwatched():  # before the launch: a fault on an AMD card ends the process
                    replay(kernel, tally, values, self._settings, self._tell)


class _TritonLauncher:
    """In place of a compiled kernel's own launcher."""

    def __init__(self, measurement: Measurement, kernel: Any, launch: Any):
        self._measurement, self._kernel, self._launch = measurement, kernel, launch
        self._by_grid: dict[tuple[int, int, int], Tally] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launch, name)

    def __call__(self, *args: Any) -> None:
        grid = args[:3]
        if not (_is_watched.get() and all(grid)):
            self._launch(*args)
            return
        tally = self._by_grid.get(grid) or self._new_tally(grid)
        self._measurement.explain_if_wanted(self._kernel, tally, args[9:])
        self._measurement.tallies.launch(tally, self._launch, *args)

    def _new_tally(self, grid: tuple[int, int, int]) -> Tally:
        from lanewise.devices.triton.arguments import Binder
        from lanewise.programs.scripts.resources import launch_resources

        metadata, (x, y, z) = self._kernel.metadata, map(int, grid)
        signature = Binder(self._kernel.src, metadata.name).signature
        block = (metadata.num_warps * metadata.warp_size, 1, 1)
        shape = LaunchShape((x, y, z), block, metadata.shared)
        tallies = self._measurement.tallies
        tally = tallies.of(signature.name, signature.full_name, metadata.name, shape)
        tally.resources = launch_resources(self._kernel, shape)
        self._by_grid[grid] = tally
        return tally
