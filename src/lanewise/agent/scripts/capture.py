"""In the script's process: keeps the launches of one kernel, and at the end records them."""

from __future__ import annotations

import difflib
import itertools
import os
import pickle
import sys
import types
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from triton.compiler import CompiledKernel
from triton.runtime.jit import KernelInterface

from lanewise.agent.scripts.excerpt import Excerpt
from lanewise.agent.scripts.kernels import code_of, function_of, layers
from lanewise.agent.scripts.recording import EXCERPT, Launch, Recording
from lanewise.agent.scripts.replaying import written_views
from lanewise.agent.scripts.sites import Site
from lanewise.agent.scripts.values import Packed
from lanewise.devices.sim import PREDICTING
from lanewise.judging.python_files import PythonFile
from lanewise.programs.scripts.script import Script
from lanewise.results.errors import InputError, LanewiseError, UnsupportedError
from lanewise.results.findings import Location

MOST_SITES = 8
MOST_SHAPES = 4  # at each site
MOST_BYTES, MOST_SIMULATED_BYTES = 2 << 30, 64 << 20


class Capture:
    def __init__(self, name: str, folder: Path, is_simulated: bool):
        self._name, self._folder = name, folder
        self._most_bytes = MOST_SIMULATED_BYTES if is_simulated else MOST_BYTES
        self._kernel: Any = None
        self._others: dict[str, set[Location]] = defaultdict(set)  # and where they are launched
        self._passed: dict[str, Any] = {}
        self._sites: dict[object, Site] = {}
        self._launches: dict[object, Launch] = {}
        self._only_timed: set[object] = set()
        self._counts: Counter[object] = Counter()
        self._refusals: dict[str, LanewiseError] = {}
        self._keys = map(str, itertools.count(1))
        self._is_open = True
        for kind in (KernelInterface, CompiledKernel):
            self._watch(kind)

    def finish(self, script: Script, cwd: str) -> Recording:
        """The excerpt makes each launch again, which proves it and shows what is written."""
        self._is_open = False
        if not self._launches:
            raise next(iter(self._refusals.values()), None) or self._never_launched(script)
        used = {it.function for it in self._launches.values()}
        sites = [it for it in self._sites.values() if it.function in used]
        excerpt = Excerpt(sites, self._kernel, self._passed)
        (self._folder / EXCERPT).write_text(excerpt.text(Path(script.name).name), encoding="utf-8")
        file = PythonFile(self._folder / EXCERPT)
        defined, launches = file.run(), []
        for shapes in sorted(self._launches, key=self._weight, reverse=True):
            launch = replace(self._launches[shapes], count=self._counts[shapes])
            with file.blamed(UnsupportedError):
                launches.append(
                    replace(launch, outputs=written_views(self._folder, launch, defined))
                )
        if not (launches := [it for it in launches if it.outputs]):
            raise UnsupportedError(
                f"{self._name} changes none of its tensors, so there is no answer to check",
                fix="pass its outputs as tensors: addresses in a table are not followed",
            )
        notes = [f"Some launches were left out: {it}" for it in self._refusals.values()]
        notes += [
            f"{site.where} also launches {name}, which a patch of that launch changes unchecked"
            for name, places in self._others.items()
            for site in sites
            if site.where in places
        ]
        return Recording(
            script.name,
            script.arguments,
            cwd,
            self._name,
            tuple(launches),
            excerpt.pieces,
            {it.file: code_of(it.file).text for it in excerpt.pieces},
            tuple(os.path.join(cwd, it) for it in sys.path),  # noqa: PTH118
            tuple(notes),
        )

    def _watch(self, kind: Any) -> None:
        """The outermost decorator is subscripted, so an autotuner's trials do not come this way."""
        subscript = kind.__getitem__

        def watched(kernel: Any, grid: Any) -> Any:
            launch, function = subscript(kernel, grid), function_of(kernel)
            if not (function and self._is_open):
                return launch
            if function.__name__ != self._name:
                caller = sys._getframe(1)
                place = Location(caller.f_code.co_filename, caller.f_lineno)
                self._others[function.__name__].add(place)
                return launch

            def captured(*args: Any, **kwargs: Any) -> Any:
                try:
                    self._keep(kernel, sys._getframe(1), _constexprs(kernel, args, kwargs))
                except LanewiseError as error:  # the script must go on as it would have
                    self._refusals.setdefault(error.message, error)
                except OSError as error:
                    self._refuse(f"launches cannot be written to {self._folder}: {error.strerror}")
                return launch(*args, **kwargs)

            return captured

        kind.__getitem__ = watched

    def _keep(self, kernel: Any, frame: types.FrameType, constexprs: str) -> None:
        site = self._site(kernel, frame)
        if torch.cuda.is_available() and torch.cuda.is_current_stream_capturing():
            message = "nothing can be copied while a graph is being recorded"
            raise UnsupportedError(message, where=site.where, fix="launch it outside the graph too")
        try:
            packed = Packed(site.values(frame))
        except pickle.PicklingError as error:
            fix = "work out its arguments and its grid in the function that launches it"
            message = f"this launch reads {error}, which cannot be stored"
            raise UnsupportedError(message, where=site.where, fix=fix) from error
        if packed.size_bytes > self._most_bytes:
            message = f"its tensors take more than the limit of {self._most_bytes >> 20:,} MiB"
            raise UnsupportedError(message, where=site.where, fix="run it on smaller ones")
        layouts = tuple((it.storage, it.dtype, it.shape, it.strides) for it in packed.views)
        shapes = site.function, layouts, constexprs
        self._counts[shapes] += 1
        if self._counts[shapes] > 1:
            return
        launch = Launch(next(self._keys), site.function, tuple(packed.views), packed.size_bytes)
        packed.save(self._folder, launch.key)
        self._launches[shapes] = launch
        self._passed |= packed.kernels
        if PREDICTING.get() is not None:
            self._only_timed.add(shapes)
        self._make_room(site)

    def _site(self, kernel: Any, frame: types.FrameType) -> Site:
        if self._kernel is None:
            self._kernel = kernel
        if function_of(kernel).__code__ is not function_of(self._kernel).__code__:  # type: ignore[union-attr]
            raise UnsupportedError(f"they are of another kernel that is also called {self._name}")
        place = frame.f_code, frame.f_lasti
        if place not in self._sites:
            if (number := len(self._sites) + 1) > MOST_SITES:
                raise UnsupportedError(f"it is launched from more than {MOST_SITES} places")
            self._sites[place] = Site("launch" + f"_{number}" * (number > 1), frame, kernel)
        return self._sites[place]

    def _make_room(self, site: Site) -> None:
        """The smallest shapes show mistakes at the edges, and the largest take the time."""
        here = [shapes for shapes, it in self._launches.items() if it.function == site.function]
        if len(here) > MOST_SHAPES:
            dropped = self._launches.pop(sorted(here, key=self._weight)[1])
            for file in self._folder.glob(f"{dropped.key}.*"):
                file.unlink()
            self._refuse(f"only {MOST_SHAPES} shapes are kept for each place that launches it")

    def _refuse(self, why: str) -> None:
        self._refusals.setdefault(why, UnsupportedError(why))

    def _weight(self, shapes: object) -> tuple[bool, int]:
        """What the simulator only predicted, inside do_bench, may be too large for it to run."""
        size_bytes = self._launches[shapes].size_bytes
        return shapes not in self._only_timed, size_bytes * self._counts[shapes]

    def _never_launched(self, script: Script) -> InputError:
        near = difflib.get_close_matches(self._name, self._others, n=1)
        known = f"it launches {', '.join(self._others)}" if self._others else None
        fix = f"did you mean {near[0]}?" if near else known
        message = f"{script.name} launched no Triton kernel called {self._name}"
        return InputError(message, fix=fix or "it must make a launch, as kernel[grid](arguments)")


def _constexprs(kernel: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    """Launches that differ in these run other code."""
    *_, jitted = layers(kernel)
    given = dict(zip(jitted.arg_names, args, strict=False)) | kwargs
    return repr([given.get(it.name) for it in jitted.params if it.is_constexpr])
