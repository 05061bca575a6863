"""Runs a model once, and notes each operator, and all that a captured graph could not repeat."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from lanewise.models import costs
from lanewise.models.interception import (
    Interceptor,
    by_name,
    case_of,
    is_composite,
    name_of,
    storage_id,
)
from lanewise.models.operands import Operand, found_in, mapped
from lanewise.models.tensors import held_tensors, tensors_in
from lanewise.models.workloads import Workload
from lanewise.results.findings import Location

# Composite operators that are told as the user wrote them. Others are told by their parts.
_WHOLE = re.compile(
    r"linear|matmul|conv(_transpose)?[123]d|scaled_dot_product_attention|(log_)?softmax"
    r"|(layer|rms|group|batch|instance)_norm|(adaptive_)?(max|avg)_pool[123]d|upsample_.*"
    r"|lstm|gru|rnn_(tanh|relu)"
)
_NOT_THE_USERS = (
    f"{Path(torch.__file__).parent}/",
    f"{Path(__file__).parents[1]}/",
    "<",
    contextlib.__file__,
)
DRAWS = "it draws random numbers"
_HOST_READS = frozenset(["_local_scalar_dense", "equal", "allclose"])
_PRETENDING = threading.RLock()

_made: weakref.WeakKeyDictionary[nn.Module, Recording] = weakref.WeakKeyDictionary()

Mark = Callable[[int], contextlib.AbstractContextManager[object]]
"""Encloses the step that will have that index."""


@dataclass(frozen=True)
class Step:
    """One call that does work. Its tensors are `Operand`s. A Triton launch has no `operator`.

    `modules` are the paths of those being called, outermost first. `continues` says that its first
    operand is what the step before gave.
    """

    name: str
    operator: Any
    arguments: Mapping[str, Any]
    results: tuple[Operand, ...]
    case: str
    modules: tuple[str, ...]
    where: Location | None
    continues: bool

    def call(self, arguments: Mapping[str, Any]) -> Any:
        """Its operator, on other arguments of the same names."""
        return self.operator(**arguments)

    @property
    def flops(self) -> int:
        return costs.flops(self.name, self.arguments, self.results) if self.operator else 0

    @property
    def bytes_moved(self) -> int:
        return costs.bytes_moved(self.name if self.operator else "", self.arguments, self.results)


@dataclass(frozen=True)
class Hazard:
    """Why the `modules` cannot be captured."""

    reason: str
    modules: tuple[str, ...]


@dataclass
class Recording:
    """`overwritten` has each of the model's tensors that the run wrote to, and its old values."""

    steps: list[Step] = field(default_factory=list)
    hazards: list[Hazard] = field(default_factory=list)
    overwritten: list[tuple[Tensor, Tensor]] = field(default_factory=list)


@contextlib.contextmanager
def recording(
    model: nn.Module, inputs: Any, *, spreads: bool = False, mark: Mark | None = None
) -> Iterator[Recording]:
    """Of the calls inside. `spreads` looks at the values of each case's first call."""
    recorder = _Recorder(model, inputs, spreads, mark or (lambda _: contextlib.nullcontext()))
    with recorder.hearing_triton(), recorder.active():
        yield recorder.recording


def recording_of(workload: Workload, model: nn.Module) -> Recording:
    """Of the workload on that version of its model. It is made once."""
    if model not in _made:
        fresh = workload.fresh()
        with recording(model, (fresh.args, fresh.kwargs), spreads=True) as seen:
            fresh.profiled(model)
        _made[model] = seen
    return _made[model]


@contextlib.contextmanager
def as_if_capturing(pretence: bool = True) -> Iterator[None]:
    """Libraries ask, and if so take a path that reads no value. Inside, they are told this."""
    thread = threading.get_ident()

    def answer() -> bool:
        is_a_library = users_line(sys._getframe(1).f_code.co_filename, None) is not None
        return pretence if is_a_library and threading.get_ident() == thread else ask()

    with _PRETENDING:
        ask = torch.cuda.is_current_stream_capturing
        torch.cuda.is_current_stream_capturing = answer
        try:
            yield
        finally:
            torch.cuda.is_current_stream_capturing = ask


def users_line(file: str, line: int | None) -> Location | None:
    """None in torch's code, and in ours."""
    return None if file.startswith(_NOT_THE_USERS) else Location(_short(file), line or 1)


class _Recorder(Interceptor):
    def __init__(self, model: nn.Module, inputs: Any, spreads: bool, mark: Mark):
        super().__init__()  # type: ignore[no-untyped-call]
        self.recording, self._spreads, self._mark = Recording(), spreads, mark
        self._paths = {id(module): path for path, module in model.named_modules()}
        state, given = held_tensors(model), tensors_in(inputs)
        self._inputs = set(map(storage_id, given))
        self._unwritten = {storage_id(it): it for it in state}
        # With no GPU, whatever comes from the inputs or the weights would have been on one.
        self._has_gpu = any(it.is_cuda for it in [*state, *given])
        self._derived = self._inputs | set(self._unwritten)
        self._cases: set[str] = set()
        self._latest = 0
        self._is_in_triton = False

    def intercept(self, operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = name_of(operator)
        if self._is_in_triton or operator.namespace == "profiler":
            return operator(*args, **kwargs)
        if is_composite(operator) and not _WHOLE.fullmatch(name):
            return self.look_inside(operator, args, kwargs)
        arguments = by_name(operator, args, kwargs)
        read, written = found_in(arguments, Tensor), _written(operator, arguments)
        self._before_writing(written)
        with self._mark(len(self.recording.steps)):
            result = operator(*args, **kwargs)
        known = set(map(storage_id, read))
        new = [it for it in found_in(result, Tensor) if storage_id(it) not in known]
        if reason := self._hazard_in(operator, arguments, read, [*written, *new]):
            self._note(reason)
        # A freed tensor's id is used again. `torch.tensor` makes one unseen, and then lifts it.
        self._derived -= known if name == "lift_fresh" else set(map(storage_id, new))
        if not self._derived.isdisjoint(known):
            self._derived.update(map(storage_id, [*written, *new]))
        if any(it.is_nested or it.numel() for it in [*written, *new]) and "empty" not in name:
            self._step(name, operator, arguments, [*written, *new])
        return result

    @contextlib.contextmanager
    def hearing_triton(self) -> Iterator[None]:
        if not (jit := sys.modules.get("triton.runtime.jit")):
            yield
            return
        launch = jit.JITFunction.run

        def run(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            self._is_in_triton = True
            try:
                with self._mark(len(self.recording.steps)):
                    compiled = launch(kernel, *args, **kwargs)
                given = dict(zip(kernel.arg_names, args, strict=False)) | kwargs
                arrays = {name: it for name, it in given.items() if isinstance(it, Tensor)}
                self._derived.update(map(storage_id, arrays.values()))
                if not kwargs.get("warmup"):
                    self._step(kernel.fn.__name__, None, arrays, [], _definition(kernel))
            finally:
                self._is_in_triton = False
            return compiled

        jit.JITFunction.run = run
        try:
            yield
        finally:
            jit.JITFunction.run = launch

    def _step(
        self,
        name: str,
        operator: Any,
        arguments: dict[str, Any],
        results: list[Tensor],
        where: Location | None = None,
    ) -> None:
        case, read = case_of(name, arguments), found_in(arguments, Tensor)
        with_spread = self._spreads and case not in self._cases
        self._cases.add(case)
        operands = mapped(arguments, Tensor, lambda it: Operand.of(it, with_spread))
        modules, caller = self._place()
        continues = bool(read) and storage_id(read[0]) == self._latest
        self._latest = storage_id(results[0]) if results else 0
        given = tuple(map(Operand.of, results))
        self.recording.steps.append(
            Step(name, operator, operands, given, case, modules, where or caller, continues)
        )

    def _before_writing(self, written: list[Tensor]) -> None:
        for storage in map(storage_id, written):
            if (held := self._unwritten.pop(storage, None)) is not None:
                self.recording.overwritten.append((held, held.clone()))
                self._note("it writes to a tensor that it keeps")
            if storage in self._inputs:
                self._note("it writes to its input")

    def _hazard_in(
        self, operator: Any, arguments: dict[str, Any], read: list[Tensor], results: list[Tensor]
    ) -> str | None:
        name, tags = name_of(operator), operator.tags
        if name in _HOST_READS and any(map(self._is_on_device, read)):
            return "its Python reads a tensor's value, as data-dependent control flow does"
        if torch.Tag.dynamic_output_shape in tags and any(map(self._is_on_device, read)):
            is_by_position = name == "index" and all(it.dtype != torch.bool for it in read[1:])
            if not is_by_position and arguments.get("output_size") is None:
                return f"the shape that {name} gives depends on the data"
        if torch.Tag.nondeterministic_seeded in tags and _draws(name, arguments):
            return DRAWS
        on_host = [it for it in [*read, *results] if not it.is_cuda]
        on_gpu = any(it.is_cuda for it in [*read, *results])
        is_copy = name in ("_to_copy", "copy_")
        if on_gpu and any(is_copy or it.ndim for it in on_host):
            return "it copies between the host and the GPU"
        return None

    def _is_on_device(self, tensor: Tensor) -> bool:
        return tensor.is_cuda if self._has_gpu else storage_id(tensor) in self._derived

    def _note(self, reason: str) -> None:
        modules, where = self._place()
        self.recording.hazards.append(Hazard(f"{reason} ({where})" if where else reason, modules))

    def _place(self) -> tuple[tuple[str, ...], Location | None]:
        """From the stack: hooks would turn torch's fast paths off, and so change what is seen."""
        paths, where = [], None
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            code = frame.f_code
            if code is nn.Module._call_impl.__code__:
                if (path := self._paths.get(id(frame.f_locals["self"]))) is not None:
                    paths.append(path)
            else:
                where = where or users_line(code.co_filename, frame.f_lineno)
            if paths[-1:] == [""]:
                break
        return tuple(reversed(paths)), where


def _written(operator: Any, arguments: Mapping[str, Any]) -> list[Tensor]:
    if name_of(operator) in ("batch_norm", "instance_norm"):  # their schemas do not say
        is_updating = arguments.get("training") or arguments.get("use_input_stats")
        names = ["running_mean", "running_var"] if is_updating else []
    elif torch.Tag.inplace_view in operator.tags:
        names = []
    else:
        names = [it.name for it in operator._schema.arguments if it.is_write]
    return found_in([arguments.get(it) for it in names], Tensor)


def _draws(name: str, arguments: Mapping[str, Any]) -> bool:
    """Attention and recurrent layers have the tag for their dropout, which is mostly off."""
    if "attention" in name:
        return bool(arguments.get("dropout_p"))
    return bool(arguments.get("train", arguments.get("training", True)))


def _definition(kernel: Any) -> Location:
    """The line of its `def`, which comes after the decorators."""
    code = kernel.fn.__code__
    ahead = next((at for at, it in enumerate(kernel.raw_src) if it.lstrip()[:4] == "def "), 0)
    return Location(_short(code.co_filename), code.co_firstlineno + ahead)


def _short(file: str) -> str:
    return file.rpartition("site-packages/")[2]
