"""Counts a script's launches on a GPU, and times them with the vendor's tracer.

Events around each launch would change what the script itself measures, and on an idle GPU they
would time Python. The tracer gives up its records only when it stops, which takes milliseconds. So
it is stopped where the script is slow already: after a kernel's first launch, and at the end.
"""

from __future__ import annotations

import contextlib
import re
import statistics
import sys
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lanewise.devices.gpu import fault
from lanewise.programs.messages import LaunchEnded, Measured, Message, Note
from lanewise.results.kernels import LaunchShape
from lanewise.results.resources import LaunchResources
from lanewise.results.runs import KernelRun

# Past this, tracing rests until another kernel's first launch.
MOST_TRACED_LAUNCHES = 20_000
MOST_SAMPLES = 1000
UNTIMED = (
    "A kernel's time is unknown if PyTorch's profiler could not trace it: the script or another "
    "tool was profiling, the GPU faulted, torch was not in use, or this GPU has no tracer."
)


@dataclass(eq=False)
class Tally:
    """A kernel in one shape. `symbol` is what the tracer calls it."""

    name: str
    full_name: str
    symbol: str
    shape: LaunchShape
    resources: LaunchResources | None = None
    launches: int = 0
    times_us: list[float] = field(default_factory=list)

    def summary(self) -> KernelRun:
        return KernelRun(
            self.name,
            self.full_name,
            self.shape,
            self.launches,
            statistics.median(self.times_us) if self.times_us else None,
            "measured",
            resources=self.resources,
            samples_us=tuple(self.times_us),
        )


class Tallies:
    def __init__(self, tell: Callable[[Message], object]):
        self._tell = tell
        self._all: dict[tuple[str, LaunchShape], Tally] = {}
        self._changed: dict[Tally, None] = {}
        self._launched: set[str] = set()
        self._traced: list[Tally] = []
        self._in_graphs: set[Tally] = set()
        self._session: Any = None
        self._others_profile = False

    def of(self, name: str, full_name: str, symbol: str, shape: LaunchShape) -> Tally:
        return self._all.setdefault((full_name, shape), Tally(name, full_name, symbol, shape))

    def launch(self, tally: Tally, call: Callable[..., object], *args: object) -> None:
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            self._in_graphs.add(tally)
            call(*args)
            return
        is_first = tally.full_name not in self._launched
        if is_first:
            self._launched.add(tally.full_name)
            self._trace()
        call(*args)
        tally.launches += 1
        self._changed[tally] = None
        if self._session:
            self._traced.append(tally)
        if is_first or len(self._traced) >= MOST_TRACED_LAUNCHES:
            self.collect()
        if is_first:
            self._trace()

    def yield_to_other_profilers(self, torch: Any) -> None:
        """A process can have only one."""
        profiler = torch.autograd.profiler
        prepare, disable = profiler._prepare_profiler, profiler._disable_profiler

        def prepare_theirs(*args: Any, **kwargs: Any) -> Any:
            self.collect()
            self._others_profile = True
            return prepare(*args, **kwargs)

        def disable_theirs() -> Any:
            self._others_profile = False
            return disable()

        profiler._prepare_profiler, profiler._disable_profiler = prepare_theirs, disable_theirs

    def collect(self) -> None:
        """Stop tracing, and tell what has been learnt."""
        if self._session and _is_main_thread():
            self._credit(self._stop())
        changed, self._changed = self._changed, {}
        if changed:
            self._tell(Measured(tuple(tally.summary() for tally in changed)))

    def end(self) -> None:
        self.collect()
        if any(tally.launches and not tally.times_us for tally in self._all.values()):
            self._tell(Note(UNTIMED))

    def _trace(self) -> None:
        torch = sys.modules.get("torch")
        is_free = not (self._session or self._others_profile)
        if torch and is_free and _is_main_thread() and _has_tracer(torch):
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
                session = torch.autograd.profiler.profile(
                    use_device="cuda", use_cpu=False, use_kineto=True
                )
                self._session = session.__enter__()
            self._others_profile = False

    def _stop(self) -> list[tuple[str, float]]:
        """The name and the time of all that ran, in the order of its launch."""
        torch, session, self._session = sys.modules["torch"], self._session, None
        try:
            torch.cuda.synchronize()
        except RuntimeError as error:
            last = self._traced[-1].name if self._traced else None
            cause = str(error).partition("\n")[0].removeprefix("CUDA error: ")
            self._tell(LaunchEnded(None, (fault(f'"{cause}"', last),)))
            torch.autograd._disable_profiler()
            return []
        session.__exit__(None, None, None)
        on_gpu = torch.autograd.DeviceType.CUDA
        events = (it for it in session.kineto_results.events() if it.device_type() == on_gpu)
        ordered = sorted(events, key=lambda it: (it.correlation_id(), it.start_ns()))
        return [(it.name(), it.duration_ns() / 1e3) for it in ordered]

    def _credit(self, activities: Iterable[tuple[str, float]]) -> None:
        traced, self._traced = self._traced, []
        seen = Counter(traced)
        for tally, times_us in shared_out(activities, traced, self._in_graphs).items():
            tally.launches += max(len(times_us) - seen[tally], 0)  # a graph's replays
            tally.times_us += times_us[: MOST_SAMPLES - len(tally.times_us)]
            self._changed[tally] = None


def shared_out(
    activities: Iterable[tuple[str, float]], launches: Sequence[Tally], in_graphs: set[Tally]
) -> dict[Tally, list[float]]:
    """The tracer knows only names, so the shapes of one kernel are told apart by their order."""
    by_symbol: dict[str, list[float]] = defaultdict(list)
    for name, time_us in activities:
        by_symbol[_plain(name)].append(time_us)
    shares: dict[Tally, list[float]] = defaultdict(list)
    for symbol, times_us in by_symbol.items():
        owners = [it for it in launches if it.symbol == symbol]
        candidates = {*owners, *(it for it in in_graphs if it.symbol == symbol)}
        if len(candidates) == 1:
            shares[candidates.pop()] = times_us
        elif len(owners) == len(times_us):
            for tally, time_us in zip(owners, times_us, strict=True):
                shares[tally].append(time_us)
    return shares


def _plain(name: str) -> str:
    """Of `void rows::scale<float>(float*)`, scale. AMD's tracer may add .kd to a name."""
    head = re.split(r"[<(]", name.replace("(anonymous namespace)", ""))[0]
    return re.split(r"[ :]", head.strip())[-1].removesuffix(".kd")


def _has_tracer(torch: Any) -> bool:
    """A ROCm build calls its own by this name too."""
    return torch.profiler.ProfilerActivity.CUDA in torch.profiler.supported_activities()


def _is_main_thread() -> bool:
    """The profiler must be stopped by the thread that started it."""
    return threading.current_thread() is threading.main_thread()
