"""Replays a module's launches as one graph, so that the GPU no longer waits for Python."""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lanewise.judging.python_files import headline
from lanewise.models.changes import Calls, Change, NotApplicable, Settings, Stage, strings_in
from lanewise.models.copies import is_sealed
from lanewise.models.general.rewriting import settle
from lanewise.models.recording import Hazard, as_if_capturing, recording
from lanewise.models.signatures import Naming, signature_of
from lanewise.models.snapshots import Snapshot, containers_in, pythons_dice
from lanewise.models.tensors import (
    PLAIN,
    first_places,
    is_plain_container,
    leaves,
    map_once,
    map_tensors,
    tensors_in,
)
from lanewise.models.workloads import Workload
from lanewise.results.models import Operator

CALLS_TO_CAPTURE = 3
MOST_GRAPHS = 8  # of one module, whose inputs may have a new shape at every call
FEWEST_STEPS = 6  # a replay has its own three launches: in, the graph, and out

_CAPTURING = threading.Lock()

Key = tuple[str, tuple[int, ...]]
"""What a graph is good for: a signature, and which of its tensors are one and the same."""


class Call(NamedTuple):
    """With what has been worked out from its arguments. `tensors` are those of `named`."""

    key: Key
    named: Mapping[str, Any]
    tensors: list[Tensor]
    args: Any
    kwargs: Any

    @classmethod
    def of(
        cls, signature: str, named: Mapping[str, Any], tensors: list[Tensor], args: Any, kwargs: Any
    ) -> Call:
        return cls((signature, first_places(tensors)), named, tensors, args, kwargs)


class Capture(Change):
    """Its settings list the `modules`: the whole model, or the largest parts that allow it.

    A library that knows of a capture takes a cautious path, such as attention with a mask of all
    ones. So it is not `announced` if the usual path is safe as it is.
    """

    name = "graph"
    summary = "a captured graph in place of separate launches"
    stage = Stage.CAPTURE
    needs_gpu = True

    def propose(self, workload: Workload, model: nn.Module) -> Sequence[Settings]:
        for announced in (False, True):
            fresh = workload.fresh()
            with as_if_capturing(announced), recording(model, (fresh.args, fresh.kwargs)) as seen:
                fresh.run(model)
            if not (hazards := [*seen.hazards, *hooks_in(model)]):
                return [{"modules": [""], "announced": announced}]
        modules = dict(model.named_modules())
        unsafe = {"", *(path for it in hazards for path in it.modules)}
        largest = (next((it for it in s.modules if it not in unsafe), None) for s in seen.steps)
        parts = [
            path
            for path, steps in collections.Counter(largest).items()
            if path and steps >= FEWEST_STEPS and not is_sealed(modules[path])
        ]
        if not parts:
            raise NotApplicable(hazards[0].reason)
        return [{"modules": parts, "announced": True}]

    def apply(self, model: nn.Module, settings: Settings, calls: Calls) -> None:
        modules, memory = dict(model.named_modules()), _Memory()
        for path in strings_in(settings, "modules"):
            if path not in modules:
                raise NotApplicable(f"the model has no module {path}")
            modules[path].forward = Captured(modules[path], memory, calls, is_announced(settings))

    def covers(self, operator: Operator, settings: Settings) -> bool:
        return False


def is_announced(settings: Settings) -> bool:
    return bool(settings.get("announced", True))


def hooks_in(model: nn.Module) -> list[Hazard]:
    """A replay runs no Python. The model's own hooks are called outside its `forward`."""
    hazards = []
    for path, module in model.named_modules():
        if path and (module._forward_hooks or module._forward_pre_hooks):
            names = path.split(".")
            above = tuple(".".join(names[:end]) for end in range(len(names)))
            hazards.append(Hazard(f"{path} has a hook", above))
    return hazards


class _Memory:
    """One model's graphs share a pool, so they must take turns, on any thread or stream."""

    def __init__(self) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        self.turn = threading.RLock()
        self._stream: Any = None
        self._handle: int | None = None

    def follow(self, gpu: int) -> None:
        """Makes the current stream wait for the one before. Its handle is far quicker to get."""
        if (handle := torch._C._cuda_getCurrentRawStream(gpu)) != self._handle:
            stream = torch.cuda.current_stream(gpu)
            if self._stream is not None:
                stream.wait_stream(self._stream)
            self._stream, self._handle = stream, handle


class Captured:
    """For each key, the first call is plain, the second watched, and the third captured.

    So every call runs just once, and a module that turns out to be unsafe has lost nothing.
    """

    def __init__(self, module: nn.Module, memory: _Memory, calls: Calls, announced: bool):
        self.__wrapped__ = module.forward
        self._module, self._memory, self._calls = module, memory, calls
        self._naming, self._announced = Naming(module.forward), announced
        self._steps: dict[Key, Callable[[Call], Any]] = {}
        self.graphs: set[Key] = set()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        named = self._naming(args, kwargs)
        signature = signature_of(named, on_gpu=True)
        return self.answer(Call.of(signature, named, tensors_in(named), args, kwargs))

    def answer(self, call: Call) -> Any:
        is_full = call.key not in self._steps and len(self._steps) >= MOST_GRAPHS
        if is_full or torch.cuda.is_current_stream_capturing():
            return self._plain(call)
        with self._memory.turn:
            return self._steps.get(call.key, self._warm_up)(call)

    def _plain(self, call: Call) -> Any:
        return self.__wrapped__(*call.args, **call.kwargs)

    def _warm_up(self, call: Call) -> Any:
        with as_if_capturing(self._announced):
            outputs = self._plain(call)
        self._steps[call.key] = self._watch
        return outputs

    def _watch(self, call: Call) -> Any:
        key, named = call.key, call.named
        module, given = self._module, [(leaf, leaf.clone()) for leaf in call.tensors]
        before = Snapshot(module, [*_globals_of(module), *_containers_among(named)])
        dice = pythons_dice()
        with as_if_capturing(self._announced), recording(module, named) as seen:
            outputs = self._plain(call)
        changed = before.first_change()
        obstacles = [
            *(it.reason for it in [*seen.hazards, *hooks_in(module)]),
            changed and f"its Python has a side effect, on {changed}",
            pythons_dice() != dice and "it draws random numbers in Python",
            not all(torch.equal(*it) for it in given) and "it writes to its input",
            not given and "it is given no tensor",
            _unreplayable("input ", named),
            _unreplayable("output", outputs),
        ]
        self._steps[key] = self._capture
        if obstacle := next(filter(None, obstacles), None):
            self._refuse(key, obstacle)
        return outputs

    def _capture(self, call: Call) -> Any:
        key, given = call.key, call.tensors
        try:
            with torch.inference_mode(False), torch.no_grad(), torch.cuda.device(given[0].device):
                own_args, own_kwargs = map_once(Tensor.clone, (call.args, call.kwargs))
                own = tensors_in(self._naming(own_args, own_kwargs))
                settle()
                with as_if_capturing(self._announced), _capturing(self._memory) as graph:
                    outputs = self.__wrapped__(*own_args, **own_kwargs)
                    settle()
        except Exception as error:  # out of memory too: the module still runs as it did
            self._refuse(key, f"capturing it failed: {headline(error.__context__ or error)}")
            return self._plain(call)
        gpu, results = given[0].get_device(), tensors_in(outputs)
        places = sorted(set(first_places(given)))
        inputs = [own[at] for at in places]

        def replay(call: Call) -> Any:
            self._memory.follow(gpu)
            _copy(inputs, [call.tensors[at] for at in places])
            graph.replay()
            self._calls.count += 1
            copies = map_tensors(torch.empty_like, outputs)  # the next replay writes over its own
            _copy(tensors_in(copies), results)
            return copies

        self._steps[key] = replay
        self.graphs.add(key)
        return replay(call)

    def _refuse(self, key: Key, obstacle: str) -> None:
        self._steps[key], self._calls.obstacle = self._plain, obstacle


@contextlib.contextmanager
def _capturing(memory: _Memory) -> Iterator[Any]:
    """Waiting for the GPU would ruin the capture, so torch is made to raise before it waits.

    The collector is off, since it may free another graph, which no capture survives.
    """
    graph, stream = torch.cuda.CUDAGraph(), _capture_stream(torch.cuda.current_device())
    with _CAPTURING, contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        torch.cuda.synchronize()
        stack.enter_context(torch.cuda.stream(stream))
        graph.capture_begin(pool=memory.pool, capture_error_mode="thread_local")
        stack.callback(_end_capture, graph, memory)
        stack.callback(torch.cuda.set_sync_debug_mode, torch.cuda.get_sync_debug_mode())
        torch.cuda.set_sync_debug_mode("error")
        yield graph


@functools.cache
def _capture_stream(gpu: int) -> Any:
    """Just one, since torch keeps a library's workspace for every stream that it has run on."""
    return torch.cuda.Stream(gpu)  # type: ignore[no-untyped-call]


def _end_capture(graph: Any, memory: _Memory) -> None:
    """After a ruined one, torch's allocator and random generator think that it still goes on."""
    try:
        graph.capture_end()
    except RuntimeError:
        ruined, memory.pool = memory.pool, torch.cuda.graph_pool_handle()
        with contextlib.suppress(RuntimeError):  # later versions have ended it themselves
            torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), ruined)
        empty = torch.cuda.CUDAGraph()
        empty.capture_begin(capture_error_mode="thread_local")
        empty.capture_end()
        raise


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    if len(targets) == 1:
        targets[0].copy_(sources[0])
    elif targets:
        torch._foreach_copy_(targets, sources)


def _unreplayable(what: str, values: Any) -> str | None:
    for path, leaf in leaves(values):
        if isinstance(leaf, Tensor):
            if not leaf.is_cuda or leaf.is_nested or leaf.layout != torch.strided:
                return f"{what}{path} is no dense tensor on the GPU"
        elif not isinstance(leaf, (*PLAIN, list, tuple, dict, type)):
            return f"{what}{path} is a {type(leaf).__name__}, which a graph cannot look into"
    return None


def _containers_among(named: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in named.items():
        yield from containers_in(value, f"its input {name}", depth=4)


def _globals_of(model: nn.Module) -> Iterator[tuple[str, Any]]:
    """Of the files that define its modules."""
    for name in {type(it).__module__ for it in model.modules()} & sys.modules.keys():
        names = vars(sys.modules[name])
        yield "", names
        for key, value in names.items():
            if not key.startswith("__") and is_plain_container(value):
                yield from containers_in(value, key, depth=1)
