"""Makes this process's torch, Triton and `lanewise` take one simulated chip for their GPU."""

from __future__ import annotations

import atexit
import contextlib
import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from lanewise.devices.selection import VARIABLE, stand_in_for_gpus
from lanewise.devices.sim import PREDICTING, WATCHERS, Watcher
from lanewise.devices.torch_shim import Clock
from lanewise.programs.messages import LaunchBegan, LaunchEnded, Message, Note
from lanewise.programs.progress import ProgressLine
from lanewise.programs.scripts.imports import after_import
from lanewise.programs.scripts.run import Settings
from lanewise.results.findings import Finding, Location
from lanewise.results.runs import LaunchRecord
from lanewise.targets import load_target
from lanewise.targets.stand_ins import triton_chip

if TYPE_CHECKING:
    from lanewise.devices.torch_shim.operators import Operators

# With these, the runtime in a CUDA or ROCm build of torch finds no GPU to open.
NO_GPUS = dict.fromkeys(
    ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"], "-1"
)
TORCH_TIMES = (
    "Times from events and do_bench are predictions. A torch operator runs on the CPU, and adds "
    "its roofline time to them."
)
NOT_COMPILED = (
    "torch.compile left its functions as they were, so they ran, and were timed, eagerly."
)

_is_quiet = contextvars.ContextVar("is_quiet", default=False)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Launches inside advance the clock, but are not the script's own, and so are not reported."""
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


class Simulation(Watcher):
    """It lasts for the rest of the process. Each of `listeners` hears all that happens."""

    current: ClassVar[Simulation | None] = None

    def __init__(self, chip: str, settings: Settings, tell: Callable[[Message], object]):
        super().__init__(settings.checks, traces=settings.traces)
        self.chip, self.settings, self.listeners = chip, settings, [tell]
        self.target, self._stand_in_note = triton_chip(load_target(chip))
        self.clock = Clock(on_reading=lambda: self.note(TORCH_TIMES))
        self._operators: Operators | None = None
        self._noted: set[str] = set()
        self._line, self._kernel, self._launch_count = ProgressLine(), "", 0

    def begin(self) -> None:
        Simulation.current = self
        os.environ.update({**NO_GPUS, VARIABLE: f"sim:{self.target.name}"})
        stand_in_for_gpus(self.target.name)
        if self._stand_in_note:
            self.note(self._stand_in_note)
        WATCHERS.set((*WATCHERS.get(), self))
        self._follow_threads()
        after_import("torch", self._adapt_torch)
        after_import("triton.knobs", _refuse_interpreter)
        after_import("triton", self._adapt_triton)
        after_import("lanewise.ops", self._adapt_ops)

    def tell(self, message: Message) -> None:
        for listener in self.listeners:
            listener(message)

    def note(self, text: str) -> None:
        if text not in self._noted:
            self._noted.add(text)
            self.tell(Note(text))

    def began(self, name: str, where: Location | None) -> None:
        self._kernel, self._launch_count = name, self._launch_count + 1
        if not _is_quiet.get():
            self.tell(LaunchBegan(name, where))

    def progress(self, done_blocks: int, total_blocks: int) -> None:
        self._line.show(self._kernel, self._launch_count, done_blocks, total_blocks)

    def ended(self, record: LaunchRecord | None, findings: Sequence[Finding]) -> None:
        self._line.erase()
        if record:
            self.clock.advance(record.time_us or 0)
            record = replace(record, is_rehearsal=PREDICTING.get() is not None)
        if not _is_quiet.get():
            self.tell(LaunchEnded(record, tuple(findings)))

    def _follow_threads(self) -> None:
        """The watchers and torch's dispatch mode are each thread's own."""
        start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

        def start_simulating(thread: threading.Thread) -> None:
            WATCHERS.set((self,))
            with self._operators.in_this_thread() if self._operators else contextlib.nullcontext():
                start(thread)

        threading.Thread._bootstrap_inner = start_simulating  # type: ignore[attr-defined]

    def _adapt_torch(self, torch: Any) -> None:
        from lanewise.devices.torch_shim import autocast, cuda, tensors
        from lanewise.devices.torch_shim.operators import Operators
        from lanewise.programs.scripts import own_calls

        os.environ.update(NO_GPUS)  # the script may have chosen a GPU since
        tensors.install()
        cuda.install(self.target, self.clock)
        autocast.install()
        after_import("lanewise.devices.module", own_calls.adapt_kernels)
        torch.compile = self._left_eager
        self._operators = Operators(self.target, self.clock.advance)
        mode = contextlib.ExitStack()
        mode.enter_context(self._operators.in_this_thread())
        if threading.current_thread() is threading.main_thread():
            atexit.register(mode.close)

    def _adapt_triton(self, _triton: Any) -> None:
        from lanewise.programs.scripts import triton_calls

        triton_calls.install(self)

    def _adapt_ops(self, ops: Any) -> None:
        """Even before torch is imported, since the script may take them by name."""

        def adapted(operator: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(operator)
            def call(*args: Any, **kwargs: Any) -> Any:
                if self._operators is None:
                    return operator(*args, **kwargs)
                from lanewise.programs.scripts.own_calls import operate

                return operate(operator, *args, **kwargs)

            return call

        vars(ops).update({name: adapted(getattr(ops, name)) for name in ops.__all__})

    def _left_eager(self, model: Any = None, **_: Any) -> Any:
        """Inductor would compile for the CPU, where the tensors really are."""
        if model is None:
            return self._left_eager
        self.note(NOT_COMPILED)
        return model


def _refuse_interpreter(knobs: Any) -> None:
    """Under TRITON_INTERPRET, no launch would come to us. Setting the knob would change that."""
    vars(knobs.runtime)["interpret"] = False
