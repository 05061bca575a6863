"""Records one call of a module as a graph of torch's operators, in which nothing is mutated."""

from __future__ import annotations

import functools
import gc
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from lanewise.judging.python_files import headline
from lanewise.models.copies import sharing_copy
from lanewise.models.interception import Interceptor
from lanewise.models.snapshots import pythons_dice
from lanewise.models.tensors import first_places, map_tensors, state_of, tensors_in

aten = torch.ops.aten

MAX_OPERATORS = 50_000
_MASKS = torch.bool, torch.uint8
_READ_ONLY_SHAPES = frozenset(
    name for kind in ("empty", "zeros", "ones", "full") for name in (f"new_{kind}", f"{kind}_like")
)
_READERS = frozenset({"tolist", "numpy", "data_ptr", "__array__", "__dlpack__", "untyped_storage"})
# Later changes and winners replace these by name, so the graph must not hold just their parts.
_WHOLE = frozenset(
    getattr(space, name)
    for name in "group_norm layer_norm log_softmax rms_norm softmax".split()
    for space in (torch, nn.functional, Tensor)
    if hasattr(space, name)
) | {nn.functional.scaled_dot_product_attention}
# Functionalization takes torch's own operators apart. This one reaches the recorder in their place.
torch.library.define("lanewise::call_whole", "(Tensor[] tensors) -> Tensor")


class Untraceable(Exception):
    """No fixed graph does what the module does. The message says why."""


@dataclass(frozen=True)
class Form:
    """A value as the original computes it."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device


@dataclass(frozen=True)
class Trace:
    """Weights and other constants are tensors among the nodes' arguments.

    `result` is what the module returned, with stand-ins for the graph's outputs.
    """

    graph: fx.Graph
    result: Any


def form_of(value: Any) -> Form:
    if isinstance(value, fx.Node):
        form: Form = value.meta["form"]
        return form
    return Form(tuple(value.shape), value.stride(), value.dtype, value.device)


def trace(module: nn.Module, args: Sequence[Any], kwargs: dict[str, Any]) -> Trace:
    """Runs a copy, because a module may keep what it computes. Raises Untraceable."""
    for name, inner in module.named_modules():
        if name and (inner._forward_hooks or inner._forward_pre_hooks):
            raise Untraceable(f"{name} has a hook, which a graph would not call")
    twin, recorder, dice = (
        sharing_copy(module),
        _Recorder(state_of(module).values()),
        pythons_dice(),
    )
    try:
        with torch.inference_mode(False), torch.no_grad():
            result = _record_call(recorder, twin, args, kwargs)
    except (Untraceable, torch.OutOfMemoryError):
        raise
    except Exception as error:  # the module's own code, which then fails or works untraced
        raise Untraceable(f"tracing raised {headline(error)}") from error
    if pythons_dice() != dice:
        raise Untraceable("it draws random numbers in Python")
    if recorder.nodes:  # whose keys are weak
        gc.collect()
    if recorder.nodes:
        raise Untraceable("it keeps a tensor of the call for later")
    return Trace(recorder.graph, result)


def _record_call(recorder: _Recorder, module: nn.Module, args: Any, kwargs: Any) -> Any:
    results, given = [], tensors_in((args, kwargs))

    def call(*inputs: Tensor) -> list[Tensor]:
        result = _call_on(module.forward, args, kwargs, *(inputs[at] for at in first_places(given)))
        results.append(map_tensors(lambda _: torch.empty(0), result))
        return tensors_in(result)

    inputs = [recorder.placeholder(it) for it in given]
    with recorder, _Functions(recorder):
        outputs = torch.func.functionalize(call)(*inputs)
    recorder.graph.output([recorder.output(it) for it in outputs])
    return results[0]


def _call_on(function: Callable[..., Any], args: Any, kwargs: Any, *tensors: Tensor) -> Any:
    """With these in the places of its arguments' tensors."""
    stand_ins = iter(tensors)
    args, kwargs = map_tensors(lambda _: next(stand_ins), (args, kwargs))
    return function(*args, **kwargs)


class _Recorder(Interceptor):
    """What does not depend on the inputs is computed here, once, unless it is a new weight."""

    def __init__(self, weights: Any):
        super().__init__()  # type: ignore[no-untyped-call]
        self.graph = fx.Graph()
        self.nodes: Any = WeakTensorKeyDictionary()
        self._weights = {it.untyped_storage().data_ptr() for it in weights}
        self._awaited: list[Callable[..., Tensor]] = []

    def placeholder(self, given: Tensor) -> Tensor:
        stand_in = torch.empty_strided(
            given.shape, given.stride(), dtype=given.dtype, device=given.device
        )
        stand_in.new_empty(0).set_(stand_in.untyped_storage()).zero_()
        self._note(stand_in, self.graph.placeholder("given"))
        return stand_in

    def output(self, tensor: Tensor) -> fx.Node:
        """A constant is copied, since the caller may write to what it is given."""
        if tensor not in self.nodes:
            self._record(aten.clone.default, [tensor], {}, tensor := tensor.detach().clone())
        node: fx.Node = self.nodes[tensor]
        return node

    def reaches(self, tensor: Tensor) -> bool:
        """Whether it depends on the inputs. The module sees each such tensor in a wrapper."""
        inner = torch._C._functorch
        is_wrapped = inner.is_functionaltensor(tensor)
        return (inner.get_unwrapped(tensor) if is_wrapped else tensor) in self.nodes

    def call_whole(self, function: Callable[..., Tensor], args: Any, kwargs: Any) -> Tensor:
        self._awaited.append(functools.partial(_call_on, function, args, kwargs))
        result: Tensor = torch.ops.lanewise.call_whole(tensors_in((args, kwargs)))
        return result

    def intercept(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if op is torch.ops.lanewise.call_whole.default:
            with self.active():
                return self._awaited.pop()(*args[0])
        tensors = tensors_in((args, kwargs))
        if op._schema.is_mutable:
            twin = self._out_of_place(op, args[0])
            self._record(twin, args, kwargs, op(*args, **kwargs))
            return args[0]
        varies = op._opname not in _READ_ONLY_SHAPES and any(it in self.nodes for it in tensors)
        if varies and _reads_values(op, args):
            name = "item" if op is aten._local_scalar_dense.default else op._opname
            raise Untraceable(f"what it does next depends on its data, through {name}")
        result = (
            _blank_convolution(*args) if varies and _is_plain(op, args) else op(*args, **kwargs)
        )
        is_random = torch.Tag.nondeterministic_seeded in op.tags
        if varies or is_random or self._is_new_weight(op, tensors, result):
            self._record(op, args, kwargs, result)
        return result

    def _out_of_place(self, op: Any, written: Any) -> Any:
        """Some of torch's operators are made of others, and finish their own result in place."""
        node = self.nodes.get(written) if isinstance(written, Tensor) else None
        is_fresh = node and not node.users and not getattr(node.target, "is_view", True)
        twin = getattr(getattr(aten, op._opname.removesuffix("_"), None), op._overloadname, op)
        if not is_fresh or twin._schema.is_mutable:
            raise Untraceable(f"{op} writes to an input, or to a tensor that the model keeps")
        return twin

    def _is_new_weight(self, op: Any, tensors: Sequence[Tensor], result: Any) -> bool:
        from_weights = any(it.untyped_storage().data_ptr() in self._weights for it in tensors)
        are_matrices = (it.ndim and it.numel() > max(it.shape) for it in tensors_in(result))
        return from_weights and not op.is_view and any(are_matrices)

    def _record(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        if len(self.graph.nodes) >= MAX_OPERATORS:
            raise Untraceable(f"it calls more than {MAX_OPERATORS:,} operators")
        args, kwargs = map_tensors(lambda it: self.nodes.get(it, it), (tuple(args), kwargs))
        node = self.graph.call_function(op, args, kwargs)
        parts = result if isinstance(result, tuple | list) else None
        if result is None or any(not isinstance(it, Tensor | None) for it in parts or [result]):
            raise Untraceable(f"{op} takes its data and gives no tensor")
        if isinstance(result, Tensor):
            self._note(result, node)
        for at, part in enumerate(parts or ()):
            if part is not None:
                self._note(part, self.graph.call_function(operator.getitem, (node, at)))

    def _note(self, tensor: Tensor, node: fx.Node) -> None:
        node.meta["form"] = form_of(tensor)
        self.nodes[tensor] = node


class _Functions(TorchFunctionMode):
    """Sees what no operator shows: a read of memory, as by a Triton kernel, and a whole call."""

    def __init__(self, recorder: _Recorder):
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if name in _READERS and self._recorder.reaches(args[0]):
            raise Untraceable(f"it reads a tensor outside torch's operators, through {name}()")
        kwargs = kwargs or {}
        # The recorder runs below autocast, so there it would leave the casts out.
        if function in _WHOLE and "out" not in kwargs and not torch._C._is_any_autocast_enabled():
            return self._recorder.call_whole(function, args, kwargs)
        return function(*args, **kwargs)


def _reads_values(op: Any, args: Any) -> bool:
    if op is aten.index.Tensor:
        return any(it is not None and it.dtype in _MASKS for it in args[1])
    return torch.Tag.data_dependent_output in op.tags or torch.Tag.dynamic_output_shape in op.tags


def _is_plain(op: Any, args: Any) -> bool:
    if op is not aten.convolution.default:
        return False
    x, weights, *_, transposed, _, groups = args
    fits = x.dtype == weights.dtype and x.shape[1] == weights.shape[1] * groups
    return bool(fits and x.ndim == 4 and not transposed and x.device == weights.device)


def _blank_convolution(x: Tensor, weights: Tensor, _: Any, *lists: Any) -> Tensor:
    """The values do not matter, and the library may take a second to plan for each new shape."""
    stride, padding, dilation = (pair(it) for it in lists[:3])
    sizes = [
        (x.shape[2 + i] + 2 * padding[i] - dilation[i] * (weights.shape[2 + i] - 1) - 1)
        // stride[i]
        + 1
        for i in range(2)
    ]
    is_last = any(_suggests_channels_last(it) for it in (x, weights))
    order = torch.channels_last if is_last else torch.contiguous_format
    shape = x.shape[0], weights.shape[0], *sizes
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=order).zero_()


def _suggests_channels_last(tensor: Tensor) -> bool:
    return torch._prims_common.suggest_memory_format(tensor) == torch.channels_last


def pair(value: Sequence[int]) -> tuple[int, int]:
    """Operators take one number for both directions."""
    return value[0], value[-1]
